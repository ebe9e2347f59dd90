package network

import (
	"fmt"
	"maps"
	"slices"
	"strings"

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
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/subnets"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// NatEgressProps configures [NatEgress].
type NatEgressProps struct {
	// Zones is required. It maps a zone to the allocation ids of your own Elastic IPs, the primary first, or to an
	// empty list for a managed address. A zone that is left out gets no gateway, and routes through another. The VPC's
	// zones must be known at synth: set VpcProps.AvailabilityZones.
	Zones map[string][]string
}

// NatEgress gives one VPC NAT gateways with addresses that partners can allow-list. Its resources have the ids of
// CDK's default provider, so switching to it changes none.
type NatEgress struct{ provider *natProvider }

const (
	mostNatAddresses = 8
	natAddressQuota  = 2
)

// NewNatEgress panics with an error that lists every mistake in props. Those that depend on the VPC fail at the end of
// synth.
func NewNatEgress(props *NatEgressProps) *NatEgress {
	inputs.Problems(props).RaiseAt("NatEgress")
	var list problems.List
	p := &natProvider{zones: map[string][]string{}}
	if props == nil || len(props.Zones) == 0 {
		list.Addf("Zones is empty. Name at least one zone, as in {\"eu-west-1a\": nil} for a managed address.")
	} else {
		p.zones = maps.Clone(props.Zones)
	}
	var seen []string
	for _, zone := range slices.Sorted(maps.Keys(p.zones)) {
		ids := slices.Clone(p.zones[zone])
		p.zones[zone] = ids
		if text.HasToken(zone) {
			list.Addf("Zones has the token %s for a zone, and zones must be known at synth. "+
				"Name them here and in VpcProps.AvailabilityZones.", zone)
		}
		if len(ids) > mostNatAddresses {
			list.Addf("Zones[%q] has %d addresses, and a gateway takes %d. Remove some.", zone, len(ids), mostNatAddresses)
			continue
		}
		for at, id := range ids {
			field := fmt.Sprintf("Zones[%q][%d]", zone, at)
			enis.CheckAllocationID(field, id, &list)
			if slices.Contains(seen, id) {
				list.Addf("%s %q is given twice, and an address has one gateway. Remove one.", field, id)
			}
			seen = append(seen, id)
		}
	}
	list.RaiseAt("NatEgress")
	awsec2.NewNatProvider_Override(p)
	return &NatEgress{p}
}

// Provider is the value for VpcProps.NatGatewayProvider. Leave NatGateways unset: with 0, CDK never calls the provider,
// and a host, group, interface or endpoint in that VPC fails the synth.
func (n *NatEgress) Provider() awsec2.NatProvider {
	if n.provider.vpc == nil {
		n.provider.offer.Make(slices.Concat(slices.Collect(maps.Values(n.provider.zones))...))
	}
	return n.provider
}

// PublicIps is every address that traffic may leave from, in the order of the VPC's zones. It panics before the VPC
// exists.
func (n *NatEgress) PublicIps() []*string {
	if n.provider.vpc == nil {
		problem := "PublicIps() was called before Provider() was given to a VPC. " +
			"Create the VPC first, and do not set its NatGateways to 0."
		problems.List{problem}.RaiseAt("NatEgress")
	}
	return slices.Clone(n.provider.publicIPs)
}

type natProvider struct {
	awsec2.NatProvider

	zones     map[string][]string
	offer     natuse.Offer
	vpc       awsec2.Vpc
	gateways  []*awsec2.GatewayConfig
	publicIPs []*string
	// routedElsewhere counts the subnets that route through another zone.
	routedElsewhere int
}

// ConfigureNat is called by the VPC, from Node, and so reports its problems through a validation.
func (p *natProvider) ConfigureNat(options *awsec2.ConfigureNatOptions) {
	var list problems.List
	if p.vpc != nil {
		list.Addf("NatGatewayProvider already serves %s, and its addresses cannot be shared. Make a NatEgress for each VPC.",
			stacks.Path(p.vpc))
		stacks.Node(options.Vpc).AddValidation(&problems.Validation{Problems: list})
		return
	}
	p.vpc = options.Vpc
	p.offer.Take()
	zones := p.zones
	firstZone := *(*options.NatSubnets)[0].AvailabilityZone()
	if subnets.IsMadeUp(firstZone) {
		// The first pass of a look-up has made-up zones, and is thrown away.
		zones = map[string][]string{firstZone: nil}
	} else {
		list = p.check(options)
	}
	if len(list) > 0 {
		stacks.Node(p.vpc).AddValidation(&problems.Validation{Problems: list})
		return
	}
	for _, subnet := range *options.NatSubnets {
		zone := *subnet.AvailabilityZone()
		ids, wanted := zones[zone]
		if wanted && p.gatewayIn(zone) == nil {
			p.addGateway(subnet, zone, ids)
		}
	}
	for _, subnet := range *options.PrivateSubnets {
		p.ConfigureSubnet(subnet)
	}
}

func zonesOf[Subnet awsec2.ISubnet](subnets []Subnet) (zones []string) {
	for _, subnet := range subnets {
		zones = append(zones, *subnet.AvailabilityZone())
	}
	return zones
}

func (p *natProvider) check(options *awsec2.ConfigureNatOptions) (list problems.List) {
	offered := zonesOf(*options.NatSubnets)
	if slices.ContainsFunc(offered, text.HasToken) {
		list.Addf("The VPC's zones are tokens, which NatEgress's Zones cannot be matched with. " +
			"Set VpcProps.AvailabilityZones, or the stack's Env.")
		return list
	}
	public := zonesOf(*p.vpc.PublicSubnets())
	for _, zone := range slices.Sorted(maps.Keys(p.zones)) {
		for at, id := range p.zones[zone] {
			enis.CheckAddressIsFree(p.vpc, nil, fmt.Sprintf("Zones[%q][%d]", zone, at), id, &list)
		}
		switch {
		case slices.Contains(offered, zone):
		case slices.Contains(public, zone):
			list.Addf("Zones has %q, where VpcProps.NatGateways or NatGatewaySubnets leaves no public subnet for a gateway. "+
				"Unset those.", zone)
		default:
			list.Addf("Zones has %q, and the VPC has public subnets only in %s. "+
				"Use one of those, or add it to VpcProps.AvailabilityZones.",
				zone, strings.Join(slices.Compact(slices.Sorted(slices.Values(public))), ", "))
		}
	}
	return list
}

func (p *natProvider) addGateway(subnet awsec2.PublicSubnet, zone string, ids []string) {
	var gateway awsec2.CfnNatGateway
	if len(ids) == 0 {
		gateway = subnet.AddNatGateway(nil, nil)
		eip := stacks.Node(subnet).FindChild(jsii.String("EIP")).(awsec2.CfnEIP)
		eip.SetNetworkBorderGroup(subnets.BorderGroup(subnet))
		quotas.CountElasticIP(subnet)
		p.publicIPs = append(p.publicIPs, eip.Ref())
		problems.Warn(subnet, "natManagedAddress", "The managed address in "+zone+
			" is released if the zone leaves Zones, or its subnet is replaced. "+
			"For an address that partners allow-list, allocate your own and list its id.")
	} else {
		gateway = subnet.AddNatGateway(&ids[0], nil)
		if len(ids) > 1 {
			gateway.AddPropertyOverride(jsii.String("SecondaryAllocationIds"), ids[1:])
		}
		check := provider.Of(subnet).NewAddresses(subnet.(constructs.Construct), protocol.Addresses{
			AllocationIDs: ids, SubnetID: *subnet.SubnetId(), Zone: zone,
		})
		bulk.DependOn(gateway, check)
		for at, id := range ids {
			claims.Claim(gateway, claims.Address(gateway, id))
			claims.Claim(gateway, claims.NatAddress(p.vpc, id))
			p.publicIPs = append(p.publicIPs, provider.Attribute(check, protocol.AttrAddress(at)))
		}
	}
	if len(ids) > natAddressQuota {
		problems.Warn(subnet, "natAddressQuota", fmt.Sprintf("The gateway in %s has %d addresses, "+
			"and the default quota is %d. The deploy fails unless it has been raised.", zone, len(ids), natAddressQuota))
	}
	p.gateways = append(p.gateways, &awsec2.GatewayConfig{Az: &zone, GatewayId: gateway.Ref()})
}

func (p *natProvider) gatewayIn(zone string) *awsec2.GatewayConfig {
	for _, gateway := range p.gateways {
		if *gateway.Az == zone {
			return gateway
		}
	}
	return nil
}

// ConfigureSubnet routes a private subnet. Zones with no gateway take turns, as they do with CDK's own provider.
func (p *natProvider) ConfigureSubnet(subnet awsec2.PrivateSubnet) {
	if len(p.gateways) == 0 {
		return
	}
	gateway := p.gatewayIn(*subnet.AvailabilityZone())
	if gateway == nil {
		gateway = p.gateways[p.routedElsewhere%len(p.gateways)]
		p.routedElsewhere++
	}
	subnet.AddRoute(jsii.String("DefaultRoute"), &awsec2.AddRouteOptions{
		RouterType: awsec2.RouterType_NAT_GATEWAY, RouterId: gateway.GatewayId, EnablesInternetConnectivity: jsii.Bool(true),
	})
}

// ConfiguredGateways lists the gateways.
func (p *natProvider) ConfiguredGateways() *[]*awsec2.GatewayConfig { return &p.gateways }
