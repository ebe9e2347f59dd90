package provider

import (
	"slices"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/text"
)

var moveInterface = []string{"ec2:AttachNetworkInterface", "ec2:DetachNetworkInterface"}

const lookupWait = 3 * time.Minute

// AllowInterfaceReads lets the handler see who holds an interface or an address.
func (p *Provider) AllowInterfaceReads() constructs.IDependable {
	return p.allow("InterfaceReads", func() []Statement {
		return []Statement{{Actions: []string{"ec2:DescribeInstances", "ec2:DescribeNetworkInterfaces"}}}
	})
}

// AllowTerminate lets the handler terminate the stack's own instances.
func (p *Provider) AllowTerminate() constructs.IDependable {
	return p.allow("Terminate", func() []Statement {
		return []Statement{{
			Actions:   []string{"ec2:TerminateInstances"},
			Resources: ownArn("ec2", "instance/*"), Conditions: p.taggedByStack("aws:ResourceTag"),
		}}
	})
}

// AllowAttach lets the handler move the stack's interfaces among its instances. EC2 checks both for each call.
func (p *Provider) AllowAttach() constructs.IDependable {
	return p.allow("Attach", func() []Statement {
		ours := p.taggedByStack("aws:ResourceTag")
		return []Statement{
			{Actions: []string{"ec2:DescribeSubnets"}},
			{Actions: moveInterface, Resources: ownArn("ec2", "instance/*"), Conditions: ours},
			{Actions: moveInterface, Resources: ownArn("ec2", "network-interface/*"), Conditions: ours},
		}
	})
}

// AllowAttachAnywhere extends AllowAttach to every instance of the account. A policy that named one instance would lose
// it when the interface moves, before the interface has been detached from it.
func (p *Provider) AllowAttachAnywhere() constructs.IDependable {
	return p.allow("AttachAnywhere", func() []Statement {
		return []Statement{{Actions: moveInterface, Resources: ownArn("ec2", "instance/*")}}
	})
}

// AllowForeignInterface extends AllowAttach to one interface from outside the stack. The name must change with its id,
// or the policy would lose the old interface before it is detached.
func (p *Provider) AllowForeignInterface(name, id string) constructs.IDependable {
	return p.allow("Interface-"+name, func() []Statement {
		return []Statement{{Actions: moveInterface, Resources: ownArn("ec2", "network-interface/"+id)}}
	})
}

// NewAddresses adds the look-up of Elastic IPs.
func (p *Provider) NewAddresses(scope constructs.Construct, properties protocol.Addresses) awscdk.CfnResource {
	resource := p.NewResource(scope, "Addresses", protocol.AddressesType, properties, lookupWait)
	bulk.DependOn(resource, p.allow("Addresses", func() []Statement {
		return []Statement{{Actions: []string{
			"ec2:DescribeAddresses", "ec2:DescribeAvailabilityZones", "ec2:DescribeNatGateways",
		}}}
	}))

	return resource
}

var moveAddress = []string{"ec2:AssociateAddress"}

// AllowAssociate lets the handler move the stack's Elastic IPs among its hosts' interfaces.
func (p *Provider) AllowAssociate() constructs.IDependable {
	return p.allow("Associate", func() []Statement {
		// EC2 checks the address and the interface, and may check the instance that has the interface.
		tagged := slices.Concat(ownArn("ec2", "elastic-ip/*"), ownArn("ec2", "instance/*"))
		return []Statement{
			{Actions: moveAddress, Resources: tagged, Conditions: p.taggedByStack("aws:ResourceTag")},
			{Actions: moveAddress, Resources: ownArn("ec2", "network-interface/*"), Conditions: p.notOfAnotherStack()},
		}
	})
}

// AllowForeignAddress extends AllowAssociate to one Elastic IP of the user's. The policy is named after the address, so
// that a rollback still has the old one. A token cannot be in a name, so its policy is named after holder.
func (p *Provider) AllowForeignAddress(holder constructs.IConstruct, allocationID string) constructs.IDependable {
	name := "Address-" + allocationID
	if text.HasToken(allocationID) {
		name = p.NameOf("Address", holder)
	}
	return p.allow(name, func() []Statement {
		return []Statement{{Actions: moveAddress, Resources: ownArn("ec2", "elastic-ip/"+allocationID)}}
	})
}

// AllowForcedTag lets the handler tag a host with the time at which it forced an interface off the previous one.
func (p *Provider) AllowForcedTag() constructs.IDependable {
	return p.allow("Forcing", func() []Statement {
		return []Statement{{
			Actions: []string{"ec2:CreateTags"}, Resources: ownArn("ec2", "instance/*"),
			Conditions: onlyTag(protocol.ForcedTag, p.taggedByStack("aws:ResourceTag")),
		}}
	})
}
