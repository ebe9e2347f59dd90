package compute

import (
	"encoding/json"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/jsii-runtime-go"
	"github.com/aws/jsii-runtime-go/runtime"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/settings"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// launchTemplate is CDK's launch template, which also tells Launch of the user's overrides of its data.
//
// Only a template's first version is launched, so a changed override would deploy and reach no host. Launch refuses
// that. CDK offers no way to read a resource's overrides, so they are noted as they are added.
type launchTemplate struct {
	awsec2.CfnLaunchTemplate

	launch awscdk.CfnResource
	// overrides is nil until there is one.
	overrides *overrides
}

const (
	dataPath = "Properties.LaunchTemplateData"
	// wholeData stands among the overrides for a call of SetLaunchTemplateData.
	wholeData = "launchTemplateData"
)

// AddOverride is what CDK's other methods for overrides call.
func (t *launchTemplate) AddOverride(path *string, value any) {
	// CDK's own method would refuse the nil of a deletion.
	runtime.InvokeVoid(t.CfnLaunchTemplate, "addOverride", []any{path, value})
	if *path == "Properties" || strings.HasPrefix(*path, dataPath) {
		t.note(*path, value)
	}
}

// SetLaunchTemplateData counts as an override of all the data.
func (t *launchTemplate) SetLaunchTemplateData(value any) {
	t.CfnLaunchTemplate.SetLaunchTemplateData(value)
	t.note(wholeData, value)
}

// addOwnOverride adds one of the library's, at a path in the data. It gives way to one of the user's.
func (t *launchTemplate) addOwnOverride(path string, value any) {
	path = dataPath + "." + path
	if t.overrides == nil || !t.overrides.reach(path) {
		t.CfnLaunchTemplate.AddOverride(&path, value)
	}
}

// tagInterface replaces the tags of the data's first specification, if that is still the interface's.
func (t *launchTemplate) tagInterface(tags []settings.Tag) {
	if t.overrides != nil && t.overrides.byPath[wholeData] != nil {
		var data struct{ TagSpecifications []struct{ ResourceType any } }
		encoded, _ := json.Marshal(t.overrides.stack.Resolve(t.LaunchTemplateData())) // It came from Node as JSON.
		err := json.Unmarshal(encoded, &data)
		if err != nil || len(data.TagSpecifications) == 0 || data.TagSpecifications[0].ResourceType != "network-interface" {
			return
		}
	}
	t.addOwnOverride("TagSpecifications.0.Tags", spellTags(tags))
}

// tagItself sets the template's own tags, unless the user has.
func (t *launchTemplate) tagItself(tags []settings.Tag) {
	if t.TagSpecifications() != nil {
		return
	}
	var all []*awscdk.CfnTag
	for _, each := range tags {
		all = append(all, tag(each.Key, each.Value))
	}
	t.SetTagSpecifications([]any{&awsec2.CfnLaunchTemplate_LaunchTemplateTagSpecificationProperty{
		ResourceType: jsii.String("launch-template"), Tags: &all,
	}})
}

func (t *launchTemplate) note(path string, value any) {
	if t.overrides == nil {
		t.overrides = &overrides{stack: stacks.Of(t.launch), byPath: map[string]any{}}
		t.launch.AddPropertyOverride(jsii.String("Overrides"), awscdk.Lazy_String(t.overrides, nil))
	}
	t.overrides.byPath[path] = []any{value} // In a list, the nil of a deletion keeps its path.
}

// overrides gives protocol.Launch.Overrides.
type overrides struct {
	stack  awscdk.Stack
	byPath map[string]any
}

// reach reports whether there is an override at path, above it or below it.
func (o *overrides) reach(path string) bool {
	for other := range o.byPath {
		if strings.HasPrefix(path+".", other+".") || strings.HasPrefix(other, path+".") {
			return true
		}
	}
	return false
}

// Produce implements awscdk.IStableStringProducer. It digests a token as it is written: one that was passed on might
// refer to Launch itself.
func (o *overrides) Produce() *string {
	written, _ := json.Marshal(o.stack.Resolve(o.byPath)) // It came from Node as JSON.
	return jsii.String(protocol.Digest(string(written)))
}
