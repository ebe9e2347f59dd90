package provider

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/nag"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// With awsiam.Role_CustomizeRoles, an administrator creates each role beforehand, from a report that CDK writes. The
// template then holds no role and no policy.

// rolesArePrecreated reads the context that Role_CustomizeRoles sets.
func rolesArePrecreated(stack awscdk.Stack) bool {
	options, isSet := stacks.Node(stack).TryGetContext(jsii.String("@aws-cdk/iam:customizeRoles")).(map[string]any)
	return isSet && options["preventSynthesis"] != false
}

// NewRole adds a role for a service of the provider's stack. Its statements are inside it, under the given name.
func (p *Provider) NewRole(
	scope constructs.Construct, service awsiam.IPrincipal, name string, statements ...Statement,
) awsiam.Role {
	role := awsiam.NewRole(scope, jsii.String("Role"), &awsiam.RoleProps{
		AssumedBy: service, InlinePolicies: &map[string]awsiam.PolicyDocument{name: p.document(statements...)},
	})
	if p.precreated {
		explainReported(role)
	}
	return role
}

func (p *Provider) document(statements ...Statement) awsiam.PolicyDocument {
	if !p.precreated {
		return Document(statements...)
	}
	reported := make([]Statement, len(statements))
	for i, statement := range statements {
		reported[i] = p.byStackName(statement)
	}
	return Document(reported...)
}

// byStackName puts patterns of the stack's name in place of its id, which nobody knows before the first deploy.
func (p *Provider) byStackName(s Statement) (named Statement) {
	root := stacks.Root(p.stack)
	rootID := ownArn("cloudformation", "stack/"+*root.StackName()+"/*")[0]
	id := rootID
	if !stacks.Same(root, p.stack) {
		// CloudFormation begins a nested stack's name with its parent's.
		id = ownArn("cloudformation", "stack/"+*root.StackName()+"-*")[0]
	}
	patterns := strings.NewReplacer(
		p.stackID, id, *root.StackId(), rootID, awsStackName(), *root.StackName(), p.stackUUID, "*",
	)
	_ = json.Unmarshal([]byte(patterns.Replace(encode(s))), &named) // It has just been encoded.

	for _, operator := range slices.Sorted(maps.Keys(named.Conditions)) {
		tests, _ := named.Conditions[operator].(map[string]any)
		if !strings.Contains(operator, "Equals") || !strings.Contains(fmt.Sprint(tests), id) {
			continue
		}
		like := strings.Replace(operator, "Equals", "Like", 1)
		others, _ := named.Conditions[like].(map[string]any)
		maps.Copy(tests, others)
		named.Conditions[like] = tests
		delete(named.Conditions, operator)
	}
	return named
}

// report adds a grant to the report alone. A policy that named its role would be in the template too.
func (p *Provider) report(id string, statements []Statement) awsiam.Policy {
	policy := awsiam.NewPolicy(p, &id, &awsiam.PolicyProps{Document: p.document(statements...)})
	p.role.AttachInlinePolicy(policy)
	explainReported(policy)
	return policy
}

// explainReported answers cdk-nag for the policies below owner, which it examines although they are in no template.
func explainReported(owner constructs.IConstruct) {
	for _, each := range *stacks.Node(owner).FindAll(constructs.ConstructOrder_PREORDER) {
		policy, isPolicy := each.(awsiam.CfnPolicy)
		if isPolicy {
			nag.Acknowledge(policy, nag.Rule("IAM5", "This policy is only in the report for the role's administrator."))
		}
	}
}
