package quotas

import (
	"maps"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/settings"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

const mostTags = 50

// WatchTags counts a resource's tags at the end of synth, when every aspect has run. They are its own, those that
// CloudFormation copies from the stack, and the keys that the handler adds later.
func WatchTags(owner constructs.IConstruct, resource awscdk.CfnResource, later func() []string) {
	stack := stacks.Of(owner)
	if tagCounts[stack] == nil {
		tagCounts[stack] = &tagCount{stack: stack}
		stacks.Node(stack).AddValidation(tagCounts[stack])
	}
	tagCounts[stack].all = append(tagCounts[stack].all, tagged{stacks.Path(owner), resource, later})
}

type tagged struct {
	path     string
	resource awscdk.CfnResource
	later    func() []string
}

// tagCount serves a whole stack, since a validation for each host would add to the time of synth.
type tagCount struct {
	stack awscdk.Stack
	all   []tagged
}

var tagCounts = map[awscdk.Stack]*tagCount{}

// Validate implements constructs.IValidation.
func (c *tagCount) Validate() *[]*string {
	var list problems.List
	ofStack := *stacks.Root(c.stack).Tags().TagValues()
	var resources []awscdk.CfnResource
	for _, each := range c.all {
		resources = append(resources, each.resource)
	}
	ofResources := settings.Tags(resources)
	for i, each := range c.all {
		tags := map[string]*string{}
		maps.Copy(tags, ofStack)
		for _, own := range ofResources[i] {
			tags[own.Key] = nil
		}
		for _, key := range each.later() {
			tags[key] = nil
		}
		if len(tags) > mostTags {
			list.Addf("%s gets %d tags, with the stack's and readyhost's own, and EC2 takes %d. Remove %d.",
				each.path, len(tags), mostTags, len(tags)-mostTags)
		}
	}
	return jsii.Strings(list...)
}
