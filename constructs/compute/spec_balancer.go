package compute

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	elb "github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/synth/claims"
	"github.com/readyhost/readyhost/internal/synth/enis"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/quotas"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/subnets"
)

// LoadBalancerOptions puts a network load balancer in front of a host or a group. A host gets traffic only once it is
// ready. Hosts see the load balancer's address, not the client's, which lets them call themselves through it.
type LoadBalancerOptions struct {
	// Ports is required. Each gets a TCP listener and a target group, and their order does not matter.
	Ports []int
	// AllowFrom is who may connect: peers, security groups or hosts. The default is nobody.
	AllowFrom []awsec2.IConnectable
	// Public makes the load balancer internet-facing. The hosts stay where they are.
	Public bool
	// EipAllocationIds is Elastic IPs of your own, one for each zone of the hosts, in the zones' order. It implies Public.
	EipAllocationIds []string
	// Existing takes the listeners in place of a new load balancer. It must be in every zone of the hosts, and
	// have Ports free.
	Existing elb.INetworkLoadBalancer
}

// balancerSpec is LoadBalancerOptions checked.
type balancerSpec struct {
	LoadBalancerOptions
	// subnets holds one for each zone of the hosts, for a new load balancer.
	subnets []awsec2.ISubnet
}

const (
	mostListeners = 50
	// mostZones is far above any region's, with its Local Zones.
	mostZones = 100
)

// checkBalancer returns nil for no options. The hosts are placed at hosts, and hostAddress is their own allocation id.
func checkBalancer(
	scope constructs.Construct, options *LoadBalancerOptions, hosts placement, hostAddress string, list *problems.List,
) *balancerSpec {
	if options == nil {
		return nil
	}
	b := &balancerSpec{LoadBalancerOptions: *options}
	b.Ports = slices.Sorted(slices.Values(b.Ports))
	b.Public = b.Public || len(b.EipAllocationIds) > 0
	if len(b.Ports) == 0 || len(b.Ports) > mostListeners {
		list.Addf("LoadBalancer.Ports has %d ports, and a load balancer takes 1 to %d. List those that the hosts serve.",
			len(b.Ports), mostListeners)
	}
	if len(b.EipAllocationIds) > mostZones {
		list.Addf("LoadBalancer.EipAllocationIds has %d addresses, and no region has that many zones. "+
			"Give one for each zone of the hosts.", len(b.EipAllocationIds))
	}
	if len(b.Ports) > mostListeners || len(b.EipAllocationIds) > mostZones {
		return b
	}
	for i, port := range b.Ports {
		if port < 1 || port > 65535 {
			list.Addf("LoadBalancer.Ports has %d, which is not a port. Use 1 to 65535.", port)
		} else if i > 0 && port == b.Ports[i-1] {
			list.Addf("LoadBalancer.Ports has %d twice. Remove one.", port)
		}
	}
	if slices.ContainsFunc(b.AllowFrom, isNil) {
		list.Addf("LoadBalancer.AllowFrom[%d] is nil. Remove it, or create it first.", slices.IndexFunc(b.AllowFrom, isNil))
	} else {
		quotas.CheckAllowFrom(b.AllowFrom, len(b.Ports), list)
	}
	for i, id := range b.EipAllocationIds {
		field := "LoadBalancer.EipAllocationIds[" + strconv.Itoa(i) + "]"
		enis.CheckAllocationID(field, id, list)
		if slices.Index(b.EipAllocationIds, id) < i || id != "" && id == hostAddress {
			list.Addf("%s %q is given twice. Each zone, and the host, needs its own.", field, id)
		} else {
			enis.CheckAddressIsFree(scope, hosts.vpc, field, id, list)
		}
	}
	switch {
	case b.Existing != nil:
		b.checkExisting(hosts.vpc, list)
		b.checkPortsAreFree(list)
	case len(hosts.subnets) > 0:
		b.subnets = b.checkSubnets(hosts, list)
	}
	return b
}

func (b *balancerSpec) checkExisting(vpc awsec2.IVpc, list *problems.List) {
	path := stacks.Path(b.Existing)
	if b.Public {
		list.Addf("LoadBalancer.Public or EipAllocationIds is set with Existing %s, which decides both. Unset them.", path)
	}
	if len(*b.Existing.Connections().SecurityGroups()) > 0 {
		return
	}
	if len(b.AllowFrom) > 0 {
		list.Addf("LoadBalancer.AllowFrom is set, and Existing %s has no security group to hold it. "+
			"Give it one, or unset AllowFrom.", path)
	}
	if vpc != nil && problems.Try(func() { vpc.VpcCidrBlock() }) != "" {
		list.Addf("LoadBalancer.Existing %s has no security group, so the hosts must let in the VPC's range. "+
			"Set VpcAttributes.VpcCidrBlock.", path)
	}
}

// checkPortsAreFree sees the library's listeners, and those that the user has added with AddListener so far.
func (b *balancerSpec) checkPortsAreFree(list *problems.List) {
	users := map[int]string{}
	for _, child := range *stacks.Node(b.Existing).Children() {
		listener, ok := stacks.Node(child).DefaultChild().(elb.CfnListener)
		if ok && listener.Port() != nil {
			users[int(*listener.Port())] = stacks.Path(child)
		}
	}
	for _, port := range b.Ports {
		claimed := claims.HolderOf(b.Existing, claims.Port(*b.Existing.LoadBalancerArn(), port))
		holder := cmp.Or(claimed, users[port])
		if holder != "" {
			list.Addf("LoadBalancer.Ports has %d, on which %s already listens for %s. Choose another port.",
				port, stacks.Path(b.Existing), holder)
		}
	}
}

// checkSubnets returns a subnet for a new load balancer in each zone of the hosts.
func (b *balancerSpec) checkSubnets(hosts placement, list *problems.List) (chosen []awsec2.ISubnet) {
	candidates := hosts.subnets
	if b.Public && !hosts.public && !hosts.pendingLookup {
		candidates = *hosts.vpc.PublicSubnets()
	}
	var zones []string
	if problems.Try(func() { zones = zonesOf(hosts.subnets) }) != "" {
		list.Addf("LoadBalancer needs the zone of each subnet, and Subnets has one without. " +
			"Import it with Subnet_FromSubnetAttributes.")
		return nil
	}
	isPending := hosts.pendingLookup || subnets.ZonesArePending(hosts.vpc)
	if isPending {
		candidates = slices.Concat(candidates, hosts.subnets) // Any will do in a template that is thrown away.
	}
	for _, zone := range zones {
		at := slices.IndexFunc(candidates, func(subnet awsec2.ISubnet) bool { return *subnet.AvailabilityZone() == zone })
		if at < 0 {
			list.Addf("LoadBalancer.Public is set, and the VPC has no public subnet in the hosts' zone %s. "+
				"Add one, or unset Public.", zone)
			return nil
		}
		chosen = append(chosen, candidates[at])
	}
	addresses := len(b.EipAllocationIds)
	if addresses > 0 {
		subnets.CheckID("Vpc", chosen[0], list)
	}
	if addresses > 0 && addresses != len(zones) && !isPending {
		list.Addf("LoadBalancer.EipAllocationIds has %d addresses for %d zones. Give one for each zone of the hosts.",
			addresses, len(zones))
	}
	return chosen
}

// zonesOf lists each zone once, in the subnets' order. It panics for a subnet that was imported without its zone.
func zonesOf(all []awsec2.ISubnet) (zones []string) {
	for _, subnet := range all {
		zone := *subnet.AvailabilityZone()
		if !slices.Contains(zones, zone) {
			zones = append(zones, zone)
		}
	}
	return zones
}
