package network

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/claims"
	"github.com/readyhost/readyhost/internal/synth/enis"
	"github.com/readyhost/readyhost/internal/synth/inputs"
	"github.com/readyhost/readyhost/internal/synth/natuse"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/quotas"
	"github.com/readyhost/readyhost/internal/synth/securitygroups"
	"github.com/readyhost/readyhost/internal/synth/settings"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/subnets"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// ManagedEniProps configures a [ManagedEni]. Only a new Subnet or first private address replaces the interface.
type ManagedEniProps struct {
	// Vpc is required.
	Vpc awsec2.IVpc
	// Subnet is required.
	Subnet awsec2.ISubnet
	// PrivateIps holds the primary address and then the secondary ones. By default AWS picks one.
	PrivateIps []string
	// SecurityGroups defaults to a new group with no ingress.
	SecurityGroups []awsec2.ISecurityGroup
	// DisableSourceDestCheck lets the interface route traffic for others. AddRoute implies it.
	DisableSourceDestCheck bool
	// Public gives the primary address an Elastic IP. The subnet must be public.
	Public bool
	// EipAllocationId is an Elastic IP of your own, which is never released. It implies Public.
	EipAllocationId string
	// Description is none by default.
	Description string
}

// EniAttributes describes an interface that exists already.
type EniAttributes struct {
	// NetworkInterfaceId is required.
	NetworkInterfaceId string
	// PrivateIp is its primary address, which only the PrivateIp method needs.
	PrivateIp string
	// Subnet is required.
	Subnet awsec2.ISubnet
	// SecurityGroups is required for a PrimaryEni, whose groups are the host's.
	SecurityGroups []awsec2.ISecurityGroup
}

// handle is an alias so that the embedded field is not exported.
type handle = enis.Handle

// ManagedEni is a network interface that outlives any instance. It is an awsec2.IConnectable and a tag target.
type ManagedEni struct {
	constructs.Construct
	handle

	connections awsec2.Connections
}

func newEni(scope constructs.Construct, id string, i *enis.Interface) *ManagedEni {
	e := &ManagedEni{handle: enis.NewHandle(i)}
	constructs.NewConstruct_Override(e, scope, &id)
	i.Scope = e
	return e
}

// NewManagedEni adds an interface. It panics with an error that lists every mistake in props.
func NewManagedEni(scope constructs.Construct, id string, props *ManagedEniProps) *ManagedEni {
	if props == nil {
		props = &ManagedEniProps{}
	}
	inputs.Check(scope, id, props)
	checkEni(scope, props).Raise(scope, id)
	i := &enis.Interface{
		Subnet:         props.Subnet,
		SecurityGroups: slices.Clone(props.SecurityGroups),
		Addresses:      slices.Clone(props.PrivateIps),
		AllocationID:   props.EipAllocationId,
	}
	e := newEni(scope, id, i)
	natuse.CheckAtSynth(e, props.Vpc)
	if len(i.SecurityGroups) == 0 {
		group := securitygroups.NewDefault(e, props.Vpc, []awsec2.ISubnet{props.Subnet}, "readyhost interface")
		i.SecurityGroups = []awsec2.ISecurityGroup{group}
	}
	quotas.WarnOfSecurityGroups(e, len(i.SecurityGroups))
	e.connections = awsec2.NewConnections(&awsec2.ConnectionsProps{SecurityGroups: &i.SecurityGroups})

	resource := awsec2.NewCfnNetworkInterface(e, jsii.String("Interface"), &awsec2.CfnNetworkInterfaceProps{
		SubnetId: props.Subnet.SubnetId(), SourceDestCheck: !props.DisableSourceDestCheck,
		Tags: &[]*awscdk.CfnTag{
			{Key: jsii.String("Name"), Value: jsii.String(text.NameTag(stacks.Path(e)))},
			{Key: jsii.String(protocol.StackTag), Value: awscdk.Aws_STACK_ID()},
		},
	})
	var groups, addresses []any
	for _, group := range i.SecurityGroups {
		groups = append(groups, group.SecurityGroupId())
	}
	resource.AddPropertyOverride(jsii.String("GroupSet"), groups)
	for at, address := range props.PrivateIps {
		addresses = append(addresses, map[string]any{"PrivateIpAddress": address, "Primary": at == 0})
		enis.ClaimPrivateIP(e, address, props.Subnet)
	}
	if len(addresses) > 0 {
		resource.AddPropertyOverride(jsii.String("PrivateIpAddresses"), addresses)
	}
	if props.Description != "" {
		resource.SetDescription(&props.Description)
	}
	stacks.Node(e).SetDefaultChild(resource)
	quotas.WatchTags(e, resource, func() []string { return nil })
	i.ID = *resource.Ref()
	i.PrivateIP = *resource.AttrPrimaryPrivateIpAddress()
	i.Complete = resource

	var eip awsec2.CfnEIP
	if i.AllocationID != "" {
		claims.Claim(e, claims.Address(e, i.AllocationID))
	} else if props.Public {
		eip = awsec2.NewCfnEIP(e, jsii.String("Eip"), &awsec2.CfnEIPProps{
			Domain: jsii.String("vpc"), NetworkBorderGroup: subnets.BorderGroup(props.Subnet),
		})
		quotas.CountElasticIP(e)
		bulk.DependOn(eip, props.Subnet.InternetConnectivityEstablished())
		i.AllocationID = *eip.AttrAllocationId()
		i.PublicIP = eip.Ref()
	}
	if i.AllocationID != "" {
		association := awsec2.NewCfnEIPAssociation(e, jsii.String("EipAssociation"),
			&awsec2.CfnEIPAssociationProps{AllocationId: &i.AllocationID, NetworkInterfaceId: &i.ID})
		bulk.DependOn(association, props.Subnet.InternetConnectivityEstablished())
		i.Complete = association
		if eip != nil {
			bulk.DependOn(association, provider.Of(e).NewAssociation(e, protocol.Association{
				LogicalID: *association.LogicalId(), AllocationID: i.AllocationID, InterfaceID: i.ID,
				IsOwn: true, Settings: settings.Of(eip, resource).Token(),
			}))

		}
	}
	return e
}

const (
	longestDescription = 255
	// mostPrivateIPs is what one interface of the largest instance types takes.
	mostPrivateIPs = 64
)

func checkEni(scope constructs.Construct, props *ManagedEniProps) (list problems.List) {
	if props.Vpc == nil {
		list.Addf("Vpc is required. Set it to the VPC of the subnet.")
	}
	if props.Subnet == nil {
		list.Addf("Subnet is required. Set it to the subnet that the interface stays in for good.")
	} else {
		subnets.CheckID("The VPC of Subnet", props.Subnet, &list)
	}
	checkPrivateIPs(scope, props, &list)
	checkSecurityGroups(props.SecurityGroups, &list)
	quotas.CheckSecurityGroups(len(props.SecurityGroups), &list)
	if props.EipAllocationId != "" {
		enis.CheckAllocationID("EipAllocationId", props.EipAllocationId, &list)
		enis.CheckAddressIsFree(scope, props.Vpc, "EipAllocationId", props.EipAllocationId, &list)
	}
	if (props.Public || props.EipAllocationId != "") && props.Vpc != nil && props.Subnet != nil {
		kind := subnets.TypeOf(props.Vpc, props.Subnet)
		if kind != "" && kind != awsec2.SubnetType_PUBLIC {
			list.Addf("Subnet %s is not public, but Public or EipAllocationId is set. Use a public subnet, or unset those.",
				*stacks.Node(props.Subnet).Id())
		}
	}
	size := text.KnownSize(props.Description)
	if size > longestDescription {
		list.Addf("Description is %d characters, and EC2 takes %d. Shorten it.", size, longestDescription)
	}
	return list
}

func checkPrivateIPs(scope constructs.Construct, props *ManagedEniProps, list *problems.List) {
	if len(props.PrivateIps) > mostPrivateIPs {
		list.Addf("PrivateIps has %d addresses, and no instance type takes over %d on an interface. "+
			"Spread them over several.", len(props.PrivateIps), mostPrivateIPs)
		return
	}
	for at, address := range props.PrivateIps {
		field := fmt.Sprintf("PrivateIps[%d]", at)
		enis.CheckPrivateIP(field, address, props.Subnet, list)
		if slices.Index(props.PrivateIps, address) < at {
			list.Addf("%s %q is listed twice. Remove one.", field, address)
		} else if props.Subnet != nil {
			enis.CheckPrivateIPIsFree(scope, field, address, props.Subnet, list)
		}
	}
}

func checkSecurityGroups(groups []awsec2.ISecurityGroup, list *problems.List) {
	if slices.Contains(groups, nil) {
		list.Addf("SecurityGroups[%d] is nil. Remove it.", slices.Index(groups, nil))
	}
}

var interfaceID = regexp.MustCompile(`^eni-([0-9a-f]{8}|[0-9a-f]{17})$`)

// ImportEni refers to an interface that exists already. It panics with an error that lists every mistake.
func ImportEni(scope constructs.Construct, id string, attributes *EniAttributes) *ManagedEni {
	if attributes == nil {
		attributes = &EniAttributes{}
	}
	inputs.Check(scope, id, attributes)
	var list problems.List
	given := attributes.NetworkInterfaceId
	if !text.HasToken(given) && !interfaceID.MatchString(given) {
		list.Addf("NetworkInterfaceId %q is not an interface's id. It looks like \"eni-0123456789abcdef0\".", given)
	}
	if attributes.Subnet == nil {
		list.Addf("Subnet is required. Set it to the interface's subnet.")
	}
	if attributes.PrivateIp != "" {
		enis.CheckPrivateIP("PrivateIp", attributes.PrivateIp, attributes.Subnet, &list)
	}
	checkSecurityGroups(attributes.SecurityGroups, &list)
	list.Raise(scope, id)
	groups := append([]awsec2.ISecurityGroup{}, attributes.SecurityGroups...)
	e := newEni(scope, id, &enis.Interface{
		ID: attributes.NetworkInterfaceId, PrivateIP: attributes.PrivateIp, Subnet: attributes.Subnet, SecurityGroups: groups,
	})
	e.connections = awsec2.NewConnections(&awsec2.ConnectionsProps{SecurityGroups: &groups})
	return e
}

// NetworkInterfaceId is the interface's id.
func (e *ManagedEni) NetworkInterfaceId() *string { return jsii.String(enis.Of(e).ID) }

// PrivateIp is the primary address. It panics for an import that did not give it.
func (e *ManagedEni) PrivateIp() *string {
	if enis.Of(e).PrivateIP == "" {
		e.refuse("PrivateIp() is not known for this import. Set EniAttributes.PrivateIp.")
	}
	return jsii.String(enis.Of(e).PrivateIP)
}

// PublicIp is the Elastic IP, also when it was given by its allocation id. It panics if there is none.
func (e *ManagedEni) PublicIp() *string {
	i := enis.Of(e)
	if i.AllocationID == "" {
		e.refuse("PublicIp() was called on an interface with no known Elastic IP. Set Public or EipAllocationId.")
	}
	if i.PublicIP == nil {
		lookup := provider.Of(e).NewAddresses(e, protocol.Addresses{AllocationIDs: []string{i.AllocationID}})
		i.PublicIP = provider.Attribute(lookup, protocol.AttrAddress(0))
	}
	return i.PublicIP
}

// Connections manages the rules of the interface's security groups.
func (e *ManagedEni) Connections() awsec2.Connections {
	quotas.WatchRules(enis.Of(e).SecurityGroups...)
	return e.connections
}

func (e *ManagedEni) refuse(problem string) {
	problems.List{problem}.RaiseAt(stacks.Path(e))
}
