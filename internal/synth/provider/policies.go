package provider

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/protocol"
)

// Statement is an IAM statement that allows actions.
type Statement struct {
	Actions []string
	// Resources is empty for actions that take none.
	Resources  []string
	Conditions map[string]any
	// LogicalIDs stands in place of Conditions, and narrows Resources to those that this stack made under these ids.
	LogicalIDs []string
}

// condition is Conditions, or LogicalIDs as a test of the tags that only CloudFormation can write.
func (s Statement) condition() map[string]any {
	if s.LogicalIDs == nil {
		return s.Conditions
	}
	return map[string]any{"StringEquals": map[string]any{
		"aws:ResourceTag/aws:cloudformation:stack-id":   awsStackID(),
		"aws:ResourceTag/aws:cloudformation:logical-id": s.LogicalIDs,
	}}
}

// fields returns s as a policy spells it.
func (s Statement) fields() map[string]any {
	fields := map[string]any{"Effect": "Allow", "Action": s.Actions, "Resource": s.Resources}
	if len(s.Resources) == 0 {
		fields["Resource"] = "*"
	}
	conditions := s.condition()
	if conditions != nil {
		fields["Condition"] = conditions
	}
	return fields
}

// documentFields returns a policy of these statements as IAM takes it.
func documentFields(statements []Statement) map[string]any {
	var all []any
	for _, statement := range statements {
		all = append(all, statement.fields())
	}
	return map[string]any{"Version": "2012-10-17", "Statement": all}
}

// ToCDK returns s as CDK's type.
func (s Statement) ToCDK() awsiam.PolicyStatement { return awsiam.PolicyStatement_FromJson(s.fields()) }

// Document returns a policy document of these statements.
func Document(statements ...Statement) awsiam.PolicyDocument {
	return awsiam.PolicyDocument_FromJson(documentFields(statements))
}

func arn(service, account, resource string) []string {
	parts := []string{"arn", awsPartition(), service, awsRegion(), account, resource}
	return []string{strings.Join(parts, ":")}
}

// ownArn names a resource in the stack's account and region.
func ownArn(service, resource string) []string {
	return arn(service, awsAccountID(), resource)
}

// taggedByStack is the condition that a resource has this stack's tag. Unlike a list of resources, it keeps a policy
// the same size for any number of hosts.
func (p *Provider) taggedByStack(conditionKey string) map[string]any {
	return map[string]any{"StringEquals": map[string]any{conditionKey + "/" + protocol.StackTag: p.stackID}}
}

// AllowLaunch lets the handler look up AMIs, instance types, addresses, instances, launch templates and the plan.
func (p *Provider) AllowLaunch() constructs.IDependable {
	return p.allow("Launch", func() []Statement {
		return []Statement{
			{Actions: []string{
				"ec2:DescribeAddresses", "ec2:DescribeImages", "ec2:DescribeInstances", "ec2:DescribeInstanceTypes",
				"ec2:DescribeLaunchTemplateVersions", "freetier:GetAccountPlanState",
			}},
			{Actions: []string{"ssm:GetParameter"}, Resources: arn("ssm", "", "parameter/aws/service/*")},
		}
	})
}

// AllowContinuation lets the handler invoke itself, to wait for longer than one invocation lasts.
func (p *Provider) AllowContinuation() constructs.IDependable {
	// The id is older than the word continuation, and is frozen.
	return p.allow("Hop", func() []Statement {
		return []Statement{{Actions: []string{"lambda:InvokeFunction"}, Resources: []string{p.serviceToken}}}
	})
}

// AllowSSM lets the handler run commands on the stack's instances.
func (p *Provider) AllowSSM() constructs.IDependable {
	return p.allow("Ssm", func() []Statement {
		send := []string{"ssm:SendCommand"}
		documents := slices.Concat(
			arn("ssm", "", "document/AWS-RunShellScript"),
			arn("ssm", "", "document/AWS-RunPowerShellScript"),
		)
		return []Statement{
			{Actions: []string{"ec2:DescribeInstances", "ssm:DescribeInstanceInformation", "ssm:GetCommandInvocation"}},
			{Actions: send, Resources: documents},
			{Actions: send, Resources: ownArn("ec2", "instance/*"), Conditions: p.taggedByStack("ssm:resourceTag")},
		}
	})
}

// onlyTag adds to the conditions in scope that no tag but key is written.
func onlyTag(key string, scope map[string]any) map[string]any {
	conditions := map[string]any{"ForAllValues:StringEquals": map[string]any{"aws:TagKeys": []string{key}}}
	maps.Copy(conditions, scope)
	return conditions
}

func hostKeyStatements(instances []string, scope map[string]any) []Statement {
	return []Statement{
		{Actions: []string{"ec2:GetConsoleOutput"}, Resources: instances, Conditions: scope},
		{Actions: []string{"ec2:CreateTags"}, Resources: instances, Conditions: onlyTag(protocol.HostKeyTag, scope)},
	}
}

// AllowSSH lets the handler find and remember the host keys of the stack's instances.
func (p *Provider) AllowSSH() constructs.IDependable {
	return p.allow("Ssh", func() []Statement {
		statements := hostKeyStatements(ownArn("ec2", "instance/*"), p.taggedByStack("aws:ResourceTag"))
		return append(statements, Statement{Actions: []string{"ec2:DescribeInstances"}})
	})
}

// AllowForeignSSH does the same for one instance of another stack.
func (p *Provider) AllowForeignSSH(host constructs.IConstruct, instanceID string) constructs.IDependable {
	return p.allow(p.NameOf("Bastion", host), func() []Statement {
		return hostKeyStatements(ownArn("ec2", "instance/"+instanceID), nil)
	})
}

// KeyParameter is where EC2 stores the private half of a key pair that it generated.
func KeyParameter(keyPair awsec2.KeyPair) string { return "/ec2/keypair/" + *keyPair.KeyPairId() }

// AllowKey lets the handler read a generated private key.
func (p *Provider) AllowKey(keyPair awsec2.KeyPair) constructs.IDependable {
	return p.allow(p.NameOf("Key", keyPair), func() []Statement {
		parameter := ownArn("ssm", "parameter"+KeyParameter(keyPair))
		return []Statement{{Actions: []string{"ssm:GetParameter"}, Resources: parameter}}
	})
}

// AllowRelay lets the handler call a relay, which may be another stack's.
func (p *Provider) AllowRelay(relay *Relay) constructs.IDependable {
	return p.allow(p.NameOf("Invoke", relay.scope), func() []Statement {
		return []Statement{{Actions: []string{"lambda:InvokeFunction"}, Resources: []string{relay.Arn}}}
	})
}
