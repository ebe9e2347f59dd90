// Package enis holds what packages network and compute share about a network interface (an ENI): who has it, how it is
// attached, and the checks of its addresses.
package enis

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/claims"
	"github.com/readyhost/readyhost/internal/synth/inputs"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// Interface is a network interface, made here or imported.
type Interface struct {
	Scope          constructs.Construct
	ID             string
	Subnet         awsec2.ISubnet
	SecurityGroups []awsec2.ISecurityGroup
	// PrivateIP is empty for an import that did not give it. Addresses holds those that the user listed.
	PrivateIP string
	Addresses []string
	// AllocationID is empty without an Elastic IP. PublicIP is set for one that was made with the interface.
	AllocationID string
	PublicIP     *string
	// Complete is what to depend on for the interface with its Elastic IP. It is nil for an import.
	Complete constructs.IDependable

	// holder is the path of what the interface has been given to.
	holder string
}

// Handle is embedded in network.ManagedEni. It gives package compute the Interface, and shows users nothing.
type Handle struct{ to *Interface }

// NewHandle wraps i.
func NewHandle(i *Interface) Handle { return Handle{i} }

func (h Handle) eni() *Interface { return h.to }

// Of returns the interface of a network.ManagedEni.
func Of(managed interface{ eni() *Interface }) *Interface { return managed.eni() }

// CheckFree adds a problem if the interface has been given to someone.
func (i *Interface) CheckFree(field string, list *problems.List) {
	if i.holder != "" {
		list.Addf("%s %s already belongs to %s, and an interface has one instance. Make another.",
			field, stacks.Path(i.Scope), i.holder)
	}
}

// Claim gives the interface to holder.
func (i *Interface) Claim(holder constructs.IConstruct) { i.holder = stacks.Path(holder) }

// CheckDeviceIndex adds a problem for a device index that cannot be attached to.
func CheckDeviceIndex(scope constructs.IConstruct, instanceID string, index int, list *problems.List) {
	if inputs.IsNumberToken(int64(index)) {
		list.Addf("%s", inputs.NumberTokenProblem("deviceIndex"))
		return
	}
	if index < 1 || index > 63 {
		list.Addf("deviceIndex %d is not from 1 to 63. Device 0 is the primary interface: "+
			"use ComputeHostProps.PrimaryEni for that.", index)
		return
	}
	holder := claims.HolderOf(scope, claims.Device(scope, instanceID, index))
	if holder != "" {
		list.Addf("deviceIndex %d is taken by %s. Choose another.", index, holder)
	}
}

// Attach adds the resource that keeps the interface on an instance. If host is not nil, the handler also logs in to it
// and sets the interface up.
func (i *Interface) Attach(
	scope constructs.Construct, id, instanceID string, index int, host *protocol.Host,
) awscdk.CfnResource {
	p := provider.Of(scope)
	claims.Claim(i.Scope, claims.Device(scope, instanceID, index))
	properties := protocol.Attachment{InterfaceID: i.ID, InstanceID: instanceID, DeviceIndex: index}
	if host != nil {
		properties.Host = host
		properties.Addresses = i.Addresses
	}
	resource := p.NewResource(scope, id, protocol.AttachmentType, properties, protocol.AttachmentWait)
	bulk.DependOn(resource, i.NeedsToMove(scope)...)
	return resource
}

// NeedsToMove returns what the handler of scope's stack needs before it can move the interface.
func (i *Interface) NeedsToMove(scope constructs.Construct) []constructs.IDependable {
	p := provider.Of(scope)
	needs := []constructs.IDependable{p.AllowContinuation(), p.AllowInterfaceReads(), p.AllowAttach()}
	if i.Complete != nil {
		needs = append(needs, i.Complete)
	}
	switch {
	case !text.HasToken(i.ID):
		needs = append(needs, p.AllowForeignInterface(i.ID, i.ID))
	case i.Complete == nil || !stacks.Same(i.Scope, scope):
		needs = append(needs, p.AllowForeignInterface(p.NameOf("Of", i.Scope), i.ID))
	}
	return needs
}
