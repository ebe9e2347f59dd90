// Package provider makes a stack's provider: the one Lambda function that serves its custom resources, with the
// function's role, log group and policies. The function's program is the handler. The provider also holds what the
// stack's hosts share: the generated key pair, and the relay for SSH.
//
// The ids of the constructs here are frozen: a custom resource's service token cannot change.
package provider

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

const (
	providerID = "Readyhost"
)

// RefuseReservedID panics if a child of scope with this id would take the provider's place.
func RefuseReservedID(scope constructs.Construct, id string) {
	if id == providerID && *awscdk.Stack_IsStack(scope) {
		problem := fmt.Sprintf("The id %q is kept for the library's own resources in a stack. Choose another.", id)
		problems.List{problem}.Raise(scope, id)
	}
}

// Provider is a stack's function, with its role and policies.
type Provider struct {
	constructs.Construct

	stack        awscdk.Stack
	stackID      string
	stackUUID    string
	code         *code
	logs         awslogs.LogGroup
	role         awsiam.Role
	serviceToken string

	// precreated is set if the stack's roles are an administrator's to create.
	precreated bool

	grants map[string]*grant
	// baseSize is the size of the policy inside the role, and inlineSize that of all its inline policies.
	baseSize, inlineSize int
	standIns             *strings.Replacer

	relays  map[string]*Relay
	keyPair awsec2.KeyPair
	// writers maps the path of an output secret to its command.
	writers map[string]constructs.Construct
}

// found remembers each stack's provider, which saves asking CDK again.
var found = map[awscdk.Stack]*Provider{}

// Find returns the provider of scope's stack, or nil if it has none yet.
func Find(scope constructs.IConstruct) *Provider {
	stack := stacks.Of(scope)
	if found[stack] == nil {
		found[stack], _ = stacks.Node(stack).TryFindChild(jsii.String(providerID)).(*Provider)
	}
	return found[stack]
}

// Of returns the provider of scope's stack, and makes it the first time.
func Of(scope constructs.Construct) *Provider {
	existing := Find(scope)
	if existing != nil {
		return existing
	}
	stack := stacks.Of(scope)
	if stacks.Node(stack).TryFindChild(jsii.String(providerID)) != nil {
		RefuseReservedID(stack, providerID)
	}
	p := &Provider{
		code:    newCode(stack),
		stack:   stack,
		stackID: awsStackID(),
		grants:  map[string]*grant{},
		relays:  map[string]*Relay{},
		writers: map[string]constructs.Construct{},
	}
	p.precreated = rolesArePrecreated(stack)
	p.stackUUID = *awscdk.Fn_Select(jsii.Number(2), awscdk.Fn_Split(jsii.String("/"), &p.stackID, nil))
	constructs.NewConstruct_Override(p, stack, jsii.String(providerID))

	p.logs = awslogs.NewLogGroup(p, jsii.String("Logs"), &awslogs.LogGroupProps{
		Retention: awslogs.RetentionDays_ONE_MONTH, RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
	stackIDs := []string{p.stackID}
	root := stacks.Root(stack)
	if root != stack {
		stackIDs = append(stackIDs, *root.StackId())
	}
	base := Statement{
		Actions:   []string{"cloudformation:DescribeStackResource", "cloudformation:DescribeStacks"},
		Resources: stackIDs,
	}
	p.role = p.newRole(p, base)
	p.standIns = p.newStandIns()
	p.baseSize = p.sizeOf([]Statement{p.writeLogs(), base})
	p.inlineSize = p.baseSize
	p.serviceToken = *p.newFunction(p, &awslambda.FunctionProps{
		Description: jsii.String("readyhost: checks this stack's hosts and runs their commands"),
		Role:        p.role, Timeout: awscdk.Duration_Minutes(jsii.Number(15)),
	}).FunctionArn()
	return p
}

// writeLogs leaves out logs:CreateLogGroup, with which a last log line would bring the log group back after a destroy.
func (p *Provider) writeLogs() Statement {
	return Statement{
		Actions:   []string{"logs:CreateLogStream", "logs:PutLogEvents"},
		Resources: []string{*p.logs.LogGroupArn()},
	}
}

// newRole returns a function's role, which may log and do what statement says.
func (p *Provider) newRole(scope constructs.Construct, statement Statement) awsiam.Role {
	lambda := awsiam.NewServicePrincipal(jsii.String("lambda.amazonaws.com"), nil)
	return p.NewRole(scope, lambda, "Base", p.writeLogs(), statement)
}

func (p *Provider) newFunction(scope constructs.Construct, props *awslambda.FunctionProps) awslambda.Function {
	props.Runtime = awslambda.Runtime_PROVIDED_AL2023()
	props.Handler = jsii.String("bootstrap")
	props.MemorySize = jsii.Number(256)
	props.LogGroup = p.logs
	return p.code.newFunction(scope, props)
}

// StackID is the value of protocol.StackTag, for use within this stack.
func (p *Provider) StackID() string { return p.stackID }

// NewResource adds a custom resource whose handler waits for at most wait.
func (p *Provider) NewResource(
	scope constructs.Construct, id, resourceType string, properties any, wait time.Duration,
) awscdk.CfnResource {
	fields := ToFields(properties)
	fields["ServiceToken"] = p.serviceToken
	fields["ServiceTimeout"] = int(protocol.ServiceTimeout(wait).Seconds())
	return awscdk.NewCfnResource(scope, &id, &awscdk.CfnResourceProps{Type: &resourceType, Properties: &fields})
}

// ToFields turns a value of the protocol into properties or metadata. Tokens survive JSON, since they are strings.
func ToFields(value any) (fields map[string]any) {
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, &fields)
	}
	if err != nil {
		panic(err)
	}
	return fields
}

// uniqueStackName is made from the unique part of the stack's id, so no other stack ever has it.
func (p *Provider) uniqueStackName() string { return "readyhost-" + p.stackUUID }

// KeyPair is the stack's generated key pair. It is RSA, which serves Windows and FIPS hosts too.
func (p *Provider) KeyPair() awsec2.KeyPair {
	if p.keyPair == nil {
		p.keyPair = awsec2.NewKeyPair(p, jsii.String("KeyPair"), &awsec2.KeyPairProps{
			KeyPairName: jsii.String(p.uniqueStackName()), Type: awsec2.KeyPairType_RSA,
		})
		// A key pair's tags cannot change without replacing it, and every host with it.
		stacks.Node(p.keyPair).DefaultChild().(awscdk.CfnResource).AddPropertyDeletionOverride(jsii.String("Tags"))
	}
	return p.keyPair
}

// Core is what a custom resource needs if it uses none of the policies: the function, its role and its log group.
func (p *Provider) Core() []constructs.IConstruct {
	return []constructs.IConstruct{p.logs, p.role, stacks.Node(p).FindChild(jsii.String("Function"))}
}

// NameOf gives a construct id for something that belongs to another construct. Like a logical id, it does not depend
// on the stack's name.
func (p *Provider) NameOf(prefix string, owner constructs.IConstruct) string {
	path := strings.TrimPrefix(stacks.Path(owner), stacks.Path(p.stack)+"/")
	return prefix + "-" + strings.ReplaceAll(path, "/", "--")
}
