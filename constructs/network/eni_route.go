package network

import (
	"net/netip"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/claims"
	"github.com/readyhost/readyhost/internal/synth/inputs"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/subnets"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// AddRoute sends the subnets' traffic for cidr to the interface, from scope, which may be in another stack. The routes
// stay when its instance is replaced. It returns them to depend on, and panics on a mistake.
//
// It turns off the interface's source/destination check, with which AWS would drop the routed traffic. For an imported
// interface, its owner must do that.
func (e *ManagedEni) AddRoute(
	scope constructs.Construct, id string, subnets []awsec2.ISubnet, cidr string,
) constructs.IDependable {
	inputs.Check(scope, id, nil)
	checkRoute(scope, subnets, cidr).Raise(scope, id)

	own, isOwn := stacks.Node(e).TryFindChild(jsii.String("Interface")).(awsec2.CfnNetworkInterface)
	if isOwn {
		own.SetSourceDestCheck(false)
	}
	routes := constructs.NewConstruct(scope, &id)
	block, _ := netip.ParsePrefix(cidr) // A token counts as IPv4.
	var tables []string
	for _, subnet := range subnets {
		table := *subnet.RouteTable().RouteTableId()
		if slices.Contains(tables, table) {
			continue
		}
		tables = append(tables, table)
		claims.Claim(routes, destination(scope, subnet, table, cidr))
		props := &awsec2.CfnRouteProps{RouteTableId: &table, NetworkInterfaceId: e.NetworkInterfaceId()}
		if block.Addr().Is6() {
			props.DestinationIpv6CidrBlock = &cidr
		} else {
			props.DestinationCidrBlock = &cidr
		}
		// A shared table is named by its id, so that the order of the subnets does not matter.
		name := table
		if text.HasToken(table) {
			name = *stacks.Node(stacks.Node(subnet).Scope()).Id() + "-" + *stacks.Node(subnet).Id()
		}
		awsec2.NewCfnRoute(routes, &name, props)
	}
	return routes
}

// defaultRoutes maps a destination to the id that CDK gives a subnet's own route for it.
var defaultRoutes = map[string]string{"0.0.0.0/0": "DefaultRoute", "::/0": "DefaultRoute6"}

func checkRoute(scope constructs.Construct, from []awsec2.ISubnet, cidr string) (list problems.List) {
	block, err := netip.ParsePrefix(cidr)
	if !text.HasToken(cidr) && (err != nil || block != block.Masked()) {
		list.Addf("cidr %.80q is not an address range. Write it like \"0.0.0.0/0\" or \"10.1.0.0/16\".", cidr)
	}
	if len(from) == 0 || slices.Contains(from, nil) || len(inputs.Problems(from)) > 0 {
		list.Addf("subnets is empty or holds nil. List the subnets whose traffic is to go to the interface.")
		return list
	}
	defaultRoute := defaultRoutes[block.String()]
	for _, subnet := range from {
		name := *stacks.Node(subnet).Id()
		table := subnet.RouteTable().RouteTableId()
		switch {
		case table == nil:
			list.Addf("subnets has %s, which was imported without its route table. Set SubnetAttributes.RouteTableId.", name)
		case text.HasListToken(*table):
			list.Addf("subnets has %s, whose route table comes from a list of unknown length. "+
				"Give awscdk.Fn_Split its assumedLength, or use Fn_ImportListValue or Vpc_FromLookup.", name)
		case defaultRoute != "" && stacks.Node(subnet).TryFindChild(&defaultRoute) != nil:
			list.Addf("subnets has %s, which has a route for %s already. Use an isolated subnet.", name, cidr)
		default:
			holder := claims.HolderOf(scope, destination(scope, subnet, *table, cidr))
			if holder != "" {
				list.Addf("cidr %q is routed for %s by %s already, and a route table takes a destination once. Remove one.",
					cidr, name, holder)
			}
		}
	}
	return list
}

// destination is the thing to claim for a route. An IPv6 range has many spellings, and counts in its shortest.
func destination(scope constructs.Construct, subnet awsec2.ISubnet, table, cidr string) claims.Thing {
	if subnets.IsPending(subnet) && subnets.IsImported(subnet) {
		return claims.Nothing
	}
	block, err := netip.ParsePrefix(cidr)
	if err == nil {
		cidr = block.String()
	}
	return claims.Route(scope, table, cidr)
}
