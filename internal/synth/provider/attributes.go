package provider

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/readyhost/readyhost/internal/synth/bulk"
)

type attribute struct {
	resource awscdk.CfnResource
	name     string
}

// tokens holds the attributes that CDK has been asked for.
var tokens = map[attribute]string{}

// Attribute refers to an attribute of a custom resource, from any stack.
func Attribute(resource awscdk.CfnResource, name string) *string {
	if tokens[attribute{resource, name}] == "" {
		FetchAttributes(resource, name)
	}
	return new(tokens[attribute{resource, name}])
}

// FetchAttributes saves Attribute a round trip to Node for each of these. One that is never used has no effect.
func FetchAttributes(resource awscdk.CfnResource, names ...string) {
	for i, token := range bulk.Attributes(resource, names) {
		tokens[attribute{resource, names[i]}] = token
	}
}
