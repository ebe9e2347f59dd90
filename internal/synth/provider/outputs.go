package provider

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsssm"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// NewMemory adds the parameter in which the handler keeps a command's outputs for a rollback. The handler finds it by
// its logical id, since a new property would send every deployed command an Update.
func (p *Provider) NewMemory(scope constructs.Construct, command awscdk.CfnResource) awscdk.CfnResource {
	folder := "/readyhost/" + p.uniqueStackName() + "/outputs/"
	memory := awsssm.NewCfnParameter(scope, jsii.String("Memory"), &awsssm.CfnParameterProps{
		Name:        jsii.String(folder + *command.LogicalId()),
		Description: jsii.String("readyhost: what a command's output was before its last update"),
		Type:        jsii.String("String"),
		Value:       jsii.String("none"),
	})
	memory.OverrideLogicalId(jsii.String(*command.LogicalId() + protocol.MemorySuffix))
	bulk.DependOn(memory, command)
	bulk.DependOn(command, p.allow("Memory", func() []Statement {
		actions := []string{"ssm:GetParameter", "ssm:PutParameter"}
		return []Statement{{Actions: actions, Resources: ownArn("ssm", "parameter"+folder+"*")}}
	}))
	return memory
}

// SecretVersion returns a value for reader's properties that changes whenever a command writes the secret anew. It is
// empty for any other secret, and for a command in another account or region.
func SecretVersion(reader constructs.Construct, secret awssecretsmanager.ISecret) string {
	owner := Find(secret)
	if owner == nil || owner.writers[stacks.Path(secret)] == nil {
		return ""
	}
	writer := owner.writers[stacks.Path(secret)]
	here, there := stacks.Root(stacks.Of(reader)), stacks.Root(owner.stack)
	if *here.Environment() != *there.Environment() {
		return ""
	}
	command := stacks.Node(writer).DefaultChild().(awscdk.CfnResource)
	command.AddPropertyOverride(jsii.String("ReturnVersion"), "true")
	version := Attribute(command, protocol.AttrSecretVersion)
	if stacks.Same(here, there) {
		return *version
	}

	// An export cannot change while another stack imports it, so the version crosses in a parameter. The CDK command
	// line deploys a stack that reads one even if its template is the same.
	name := "/readyhost/secret-versions/" + *there.StackName() + "/" + *stacks.Node(writer).Addr()
	const id = "SecretVersion"
	if stacks.Node(writer).TryFindChild(jsii.String(id)) == nil {
		awsssm.NewCfnParameter(writer, jsii.String(id), &awsssm.CfnParameterProps{
			Name:        &name,
			Description: jsii.String("readyhost: the version of a command's secret, for its readers in other stacks"),
			Type:        jsii.String("String"),
			Value:       version,
		})
	}
	return *awsssm.StringParameter_ValueForStringParameter(here, &name, nil)
}
