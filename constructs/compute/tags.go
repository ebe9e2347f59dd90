package compute

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/settings"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

func tag(key, value string) *awscdk.CfnTag { return &awscdk.CfnTag{Key: &key, Value: &value} }

func nameTag(path string) *awscdk.CfnTag { return tag("Name", text.NameTag(path)) }

// userTags picks from the tags of an instance or a group those that the user has given it.
func userTags(all []settings.Tag, owner constructs.Construct) []settings.Tag {
	ownName := text.NameTag(stacks.Path(owner))
	return slices.DeleteFunc(all, func(each settings.Tag) bool {
		return strings.HasPrefix(each.Key, "readyhost:") || each.Key == "Name" && each.Value == ownName
	})
}

// spellTags gives tags as a template has them, for an override.
func spellTags(tags []settings.Tag) (spelled []any) {
	for _, each := range tags {
		spelled = append(spelled, map[string]any{"Key": each.Key, "Value": each.Value})
	}
	return spelled
}

// groupTags gives a launch template its group's tags, as they are once every aspect has run. The group's own tags reach
// an instance only after it has begun to boot, and never reach its volumes.
type groupTags struct {
	// group is made after the launch template, and is read only at synth.
	group awsautoscaling.CfnAutoScalingGroup
}

// propagated asks the group's tag manager, since an aspect may resolve the digest before the properties are final.
func (t *groupTags) propagated() []settings.Tag {
	all := settings.DecodeTags(t.group.Tags().RenderTags(nil))
	return slices.DeleteFunc(all, func(each settings.Tag) bool { return !each.PropagateAtLaunch })
}

// Produce implements awscdk.IStableAnyProducer.
func (t *groupTags) Produce() any { return spellTags(t.propagated()) }

// groupTagsText is the same tags as one string, for the digest.
type groupTagsText struct{ tags *groupTags }

// Produce implements awscdk.IStableStringProducer.
func (t *groupTagsText) Produce() *string {
	var lines strings.Builder
	for _, each := range t.tags.propagated() {
		fmt.Fprintf(&lines, "%s=%s\n", each.Key, each.Value)
	}
	return jsii.String(lines.String())
}
