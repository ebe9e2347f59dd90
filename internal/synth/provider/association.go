package provider

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
)

// notOfAnotherStack is the condition that a resource has this stack's tag, or none. AWS does not promise that a launch
// template's tags reach an instance's primary interface.
func (p *Provider) notOfAnotherStack() map[string]any {
	return map[string]any{"StringEqualsIfExists": map[string]any{"aws:ResourceTag/" + protocol.StackTag: p.stackID}}
}

// allowKeepAddress lets the handler read an Elastic IP, and mend the association of one that the stack has made.
func (p *Provider) allowKeepAddress() constructs.IDependable {
	return p.allow("KeepAddress", func() []Statement {
		actions := []string{"ec2:AssociateAddress", "ec2:DisassociateAddress"}
		// An interface's address lacks readyhost's tag, and adding one may disassociate it.
		made := map[string]any{"StringEquals": map[string]any{"aws:ResourceTag/aws:cloudformation:stack-id": p.stackID}}
		return []Statement{
			{Actions: []string{"ec2:DescribeAddresses"}},
			{Actions: actions, Resources: ownArn("ec2", "elastic-ip/*"), Conditions: made},
			{Actions: actions, Resources: ownArn("ec2", "network-interface/*"), Conditions: p.notOfAnotherStack()},
			{Actions: moveAddress, Resources: ownArn("ec2", "instance/*"), Conditions: p.notOfAnotherStack()},
		}
	})
}

// NewAssociation adds the resource that looks after the association of an interface's Elastic IP.
func (p *Provider) NewAssociation(scope constructs.Construct, properties protocol.Association) awscdk.CfnResource {
	resource := p.NewResource(scope, "Association", protocol.AssociationType, properties, protocol.AssociationWait)
	bulk.DependOn(resource, p.allowKeepAddress())
	return resource
}

// PrimaryInterfaceOf adds the look-up of an instance's first interface, and returns its id.
func (p *Provider) PrimaryInterfaceOf(scope constructs.Construct, properties protocol.PrimaryInterface) *string {
	resource := p.NewResource(scope, "PrimaryInterface", protocol.PrimaryInterfaceType, properties, protocol.PendingWait)
	bulk.DependOn(resource, p.AllowInterfaceReads(), p.AllowContinuation(), p.allowKeepAddress())
	return Attribute(resource, protocol.AttrInterfaceID)
}

// TargetOf adds the resource that gives target groups an instance's id once needs are complete, and returns that id.
func (p *Provider) TargetOf(
	scope constructs.Construct, properties protocol.TargetInstance, needs []constructs.IDependable,
) string {
	resource := p.NewResource(scope, "Target", protocol.TargetType, properties, protocol.PendingWait)
	bulk.DependOn(resource, append(needs, p.AllowLaunch(), p.AllowContinuation())...)
	return *Attribute(resource, protocol.AttrInstanceID)
}
