package provider

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/readyhost/readyhost/internal/synth/memo"
)

// Attribute refers to an attribute of a custom resource, from any stack.
func Attribute(resource awscdk.CfnResource, name string) *string {
	return new(referenceToken(attribute{resource, name}))
}

// LocalAttribute is Attribute for the resource's own stack alone: CDK would not export it to another. It takes one
// round trip to Node, where Attribute takes two.
func LocalAttribute(resource awscdk.CfnResource, name string) *string {
	return new(localToken(attribute{resource, name}))
}

// LocalNumberAttribute is LocalAttribute for a number.
func LocalNumberAttribute(resource awscdk.CfnResource, name string) *float64 {
	return awscdk.Token_AsNumber(*LocalAttribute(resource, name))
}

type attribute struct {
	resource awscdk.CfnResource
	name     string
}

var (
	referenceToken = memo.Of(func(a attribute) string {
		return *awscdk.Token_AsString(a.resource.GetAtt(&a.name, ""), nil)
	})
	localToken = memo.Of(func(a attribute) string {
		return *awscdk.Token_AsString(map[string]any{"Fn::GetAtt": []any{logicalID(a.resource), a.name}}, nil)
	})
	logicalID = memo.Of(awscdk.CfnResource.LogicalId)
)
