package bulk

import (
	"encoding/json"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
)

// Attributes returns a token for each of a resource's attributes.
func Attributes(resource awscdk.CfnResource, names []string) []string {
	return call[[]string]("attributes", resource, names)
}

// DefaultChild returns the resource that a construct stands for, or nil if it has none.
func DefaultChild(construct constructs.IConstruct) awscdk.CfnResource {
	resource, _ := call[any]("defaultChild", construct).(awscdk.CfnResource)
	return resource
}

// ResolvedProperties returns the properties of each of a stack's resources, without their overrides.
func ResolvedProperties(stack awscdk.Stack, resources []awscdk.CfnResource) []any {
	return decode[[]any](call[string]("resolvedProperties", stack, resources))
}

// Tags returns the tags of each resource as CDK renders them, with their tokens.
func Tags[Tag any](resources []awscdk.CfnResource) [][]Tag {
	return decode[[][]Tag](call[string]("tags", resources))
}

func decode[Value any](encoded string) (value Value) {
	if err := json.Unmarshal([]byte(encoded), &value); err != nil {
		panic(err)
	}
	return value
}
