package bulk

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
)

// DependOn makes a construct wait for needs, which may be empty.
func DependOn(construct constructs.IConstruct, needs ...constructs.IDependable) {
	if len(needs) > 0 {
		change("addDependency", construct, slices.Clone(needs))
	}
}

// AddMetadata sets a key of a resource's Metadata in the template.
func AddMetadata(resource awscdk.CfnResource, key string, value any) {
	change("addMetadata", resource, key, value)
}

// AddPropertyOverride sets a property of a resource.
func AddPropertyOverride(resource awscdk.CfnResource, path string, value any) {
	change("addPropertyOverride", resource, path, value)
}

// SetDefaultChild names the resource that a construct stands for.
func SetDefaultChild(construct, child constructs.IConstruct) {
	change("setDefaultChild", construct, child)
}

var (
	gathering bool
	// pending holds the changes that Node has yet to make, in order.
	pending [][]any
)

// Gather runs work, and then makes all the changes that it asked of this package in one round trip. So work must not
// read them back, or alter a value that it has passed. Outside Gather, each change is made at once.
func Gather(work func()) {
	outer := gathering
	gathering = true
	// After a panic too, since the stack's provider outlives a host that is refused.
	defer func() {
		gathering = outer
		applyPending()
	}()
	work()
}

func change(nameAndValues ...any) {
	pending = append(pending, nameAndValues)
	if !gathering {
		applyPending()
	}
}

func applyPending() {
	if all := pending; len(all) > 0 {
		pending = nil
		call[any]("apply", all)
	}
}
