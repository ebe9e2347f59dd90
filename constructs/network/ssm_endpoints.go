// Package network holds the network pieces that hosts rely on.
//
// A [ManagedEni] is a network interface that outlives instances. [SsmEndpoints] give hosts with no internet a way to
// SSM. [NatEgress] gives a VPC NAT gateways with fixed addresses.
package network

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/inputs"
	"github.com/readyhost/readyhost/internal/synth/nag"
	"github.com/readyhost/readyhost/internal/synth/natuse"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/ssmroute"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/subnets"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// SsmEndpointsProps configures [SsmEndpoints].
type SsmEndpointsProps struct {
	// Vpc is required, and must have DNS support and DNS host names on.
	Vpc awsec2.IVpc
	// Subnets holds the endpoints, which are billed by zone. The default is one subnet in each zone: private, else
	// isolated, else public. A single subnet serves the whole VPC.
	Subnets *awsec2.SubnetSelection
}

// SsmEndpoints lets hosts with no internet reach SSM, through interface endpoints for ssm and ssmmessages. The VPC's
// hosts wait for it by themselves, whether they are declared before or after it.
type SsmEndpoints struct {
	constructs.Construct

	connections awsec2.Connections
}

// Connections manages who may use the endpoints. The VPC's primary address range may already; add any other range.
func (e *SsmEndpoints) Connections() awsec2.Connections { return e.connections }

// NewSsmEndpoints adds the endpoints. It panics with an error that lists every mistake in props.
func NewSsmEndpoints(scope constructs.Construct, id string, props *SsmEndpointsProps) *SsmEndpoints {
	inputs.Check(scope, id, props)
	if props == nil || props.Vpc == nil {
		problems.List{"Vpc is required. Set it to the VPC of the hosts."}.Raise(scope, id)
		return nil
	}
	vpc := props.Vpc
	selection := subnets.Innermost(props.Vpc)
	if props.Subnets != nil {
		given := *props.Subnets
		// An endpoint takes one subnet in a zone. Subnets that are named one by one may not know theirs.
		if given.Subnets == nil {
			given.OnePerAz = jsii.Bool(true)
		}
		selection = &given
	}
	chosen, refusal := subnets.Select(vpc, selection)
	checkEndpoints(vpc, refusal).Raise(scope, id)
	if chosen.PendingLookup && len(chosen.Subnets) == 0 {
		selection = subnets.Innermost(vpc)
	}

	e := &SsmEndpoints{}
	constructs.NewConstruct_Override(e, scope, &id)
	natuse.CheckAtSynth(e, vpc)
	group := awsec2.NewSecurityGroup(e, jsii.String("SecurityGroup"), &awsec2.SecurityGroupProps{
		Vpc: vpc, AllowAllOutbound: jsii.Bool(false), Description: jsii.String("readyhost SSM endpoints"),
	})
	https := awsec2.Port_Tcp(jsii.Number(443))
	e.connections = awsec2.NewConnections(&awsec2.ConnectionsProps{
		SecurityGroups: &[]awsec2.ISecurityGroup{group}, DefaultPort: https,
	})
	// Private DNS sends every SSM client in the VPC here, not only our hosts, so all of them must get in.
	group.AddIngressRule(awsec2.Peer_Ipv4(vpc.VpcCidrBlock()), https, jsii.String("readyhost: SSM"), nil)
	if text.HasToken(*vpc.VpcCidrBlock()) {
		// The rule is in the group's resource, or by the app's context a resource of its own.
		for _, resource := range *stacks.Node(group).Children() {
			nag.Acknowledge(resource.(awscdk.CfnResource), nag.Unreadable("EC23", "The range that is let in is the VPC's own."))
		}
	}
	add := func(id string, service awsec2.InterfaceVpcEndpointAwsService) {
		awsec2.NewInterfaceVpcEndpoint(e, &id, &awsec2.InterfaceVpcEndpointProps{
			Vpc: vpc, Service: service, Subnets: selection,
			SecurityGroups: &[]awsec2.ISecurityGroup{group}, Open: jsii.Bool(false),
		})
	}
	add("Ssm", awsec2.InterfaceVpcEndpointAwsService_SSM())
	add("SsmMessages", awsec2.InterfaceVpcEndpointAwsService_SSM_MESSAGES())
	ssmroute.AddEndpoints(vpc, &ssmroute.Endpoints{Scope: e, SecurityGroup: group})
	return e
}

// checkEndpoints takes the reason why no subnet is selected, if there is one.
func checkEndpoints(vpc awsec2.IVpc, refusal string) problems.List {
	var list problems.List
	path := stacks.Path(vpc)
	existing := ssmroute.EndpointsOf(vpc)
	if existing != nil {
		list.Addf("Vpc %s already has %s, and a VPC takes one set of endpoints. Remove one.",
			path, stacks.Path(existing.Scope))
	}
	own, ok := vpc.(awsec2.Vpc)
	if ok && (!*own.DnsSupportEnabled() || !*own.DnsHostnamesEnabled()) {
		list.Addf("Vpc %s has DNS off, so hosts would not find the endpoints. "+
			"Turn on EnableDnsSupport and EnableDnsHostnames.", path)
	}
	if problems.Try(func() { vpc.VpcCidrBlock() }) != "" {
		list.Addf("Vpc %s was imported without its address range, which the endpoints must let in. "+
			"Set VpcAttributes.VpcCidrBlock.", path)
	}
	if refusal != "" {
		list.Addf("Subnets selects nothing in the VPC: %s. Select subnets that it has.", refusal)
	}
	return list
}
