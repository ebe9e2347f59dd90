package compute

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/settings"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// This file has what a launch can learn only at synth, once every aspect has run. A stack's launches are finished
// together, so that they share round trips to Node.

// launched is an instance or a group, with the launch that it comes from.
type launched struct {
	launch   *launch
	resource awscdk.CfnResource
	// ref is the resource's Ref.
	ref string
	// existing has Launch refuse a deploy that would update an instance, group or template that was deleted by hand.
	existing protocol.Existing
	// settings gives existing.Settings. It is nil if that is set already.
	settings *settings.Digest
}

// unfinished holds what each stack has launched since its last synth.
var unfinished = map[*provider.Provider][]launched{}

// finishAtSynth will give the launch template the user's tags, and Launch its property Existing.
func (l launched) finishAtSynth() {
	p := l.launch.provider
	if _, known := unfinished[p]; !known {
		p.AfterAspects(func() {
			if all := unfinished[p]; len(all) > 0 {
				unfinished[p] = nil
				bulk.Gather(func() { finish(all) })
			}
		})
	}
	unfinished[p] = append(unfinished[p], l)
}

func finish(all []launched) {
	tagTemplates(all) // This comes first, since the tags are among a template's settings.

	var ofTemplates, ofHosts []*settings.Digest
	var refs []string
	for _, each := range all {
		ofTemplates = append(ofTemplates, settings.Of(each.launch.template))
		if each.settings != nil {
			ofHosts = append(ofHosts, each.settings)
		}
		refs = append(refs, each.ref, each.launch.templateID)
	}
	settings.Compute(append(ofHosts, ofTemplates...)...)
	ids := logicalIDs(stacks.Of(all[0].launch.scope), refs)

	for i, each := range all {
		existing := each.existing
		existing.LogicalID = ids[each.ref]
		existing.TemplateLogicalID = ids[each.launch.templateID]
		existing.TemplateSettings = ofTemplates[i].Value()
		if each.settings != nil {
			existing.Settings = each.settings.Value()
		}
		bulk.AddPropertyOverride(each.launch.resource, "Existing", provider.ToFields(existing))
	}
}

// logicalIDs maps the Refs of a stack's own resources to their logical ids.
func logicalIDs(stack awscdk.Stack, refs []string) map[string]string {
	ids := map[string]string{}
	for i, resolved := range stack.Resolve(refs).([]any) {
		ids[refs[i]] = resolved.(map[string]any)["Ref"].(string)
	}
	return ids
}

// tagTemplates gives each launch template the user's tags. CDK's aspects reach neither a launch template nor an
// interface that is launched with its instance.
func tagTemplates(all []launched) {
	var resources []awscdk.CfnResource
	for _, each := range all {
		resources = append(resources, each.resource)
	}
	for i, tags := range settings.Tags(resources) {
		all[i].launch.tagTemplate(userTags(tags, all[i].launch.scope))
	}
}

func (l *launch) tagTemplate(tags []settings.Tag) {
	if len(tags) == 0 {
		return
	}
	l.template.tagItself(tags)
	for _, input := range l.inputs {
		if input.withUserTags != nil {
			input.withUserTags(tags)
		}
	}
}
