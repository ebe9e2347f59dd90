package compute

import (
	"slices"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	elb "github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/claims"
	"github.com/readyhost/readyhost/internal/synth/nag"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/quotas"
	"github.com/readyhost/readyhost/internal/synth/reach"
	"github.com/readyhost/readyhost/internal/synth/securitygroups"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

const (
	// drainSeconds leaves half of a spot host's two minutes for OnTerminate.
	drainSeconds = 60
	// A target is checked every checkSeconds, and checksForVerdict like results in a row change its health.
	checkSeconds     = 10
	checksForVerdict = 2
)

// balancer is a new or existing load balancer, and what a host or a group has added to it.
type balancer struct {
	*base

	// guard refuses a change that AWS cannot make. It comes before the load balancer, and before any change to a host.
	guard        awscdk.CfnResource
	loadBalancer elb.INetworkLoadBalancer
	targetGroups []elb.NetworkTargetGroup
	// targetID is a single host's instance id or address. A group registers its own hosts.
	targetID string
	// open is complete when traffic and health checks can reach the targets.
	open []constructs.IDependable
}

func newBalancer(owner *base, targetType elb.TargetType) *balancer {
	options := owner.spec.balancer
	b := &balancer{base: owner, loadBalancer: options.Existing}
	described := describeBalancer(options)
	b.guard = b.provider.NewResource(b.scope, "Balancer", protocol.BalancerType, described, protocol.BalancerWait)
	if options.Existing == nil {
		b.loadBalancer = newLoadBalancer(b.scope, b.spec.vpc, options)
		bulk.DependOn(stacks.Node(b.loadBalancer).DefaultChild(), b.guard)
	}
	for _, address := range options.EipAllocationIds {
		claims.Claim(b.scope, claims.Address(b.scope, address))
	}
	for _, port := range options.Ports {
		claims.Claim(b.scope, claims.Port(*b.loadBalancer.LoadBalancerArn(), port))
		b.addListener(port, targetType)
		b.allowToHosts(port)
		b.allowFromPeers(port)
	}
	quotas.WatchRules(b.identity.securityGroups[0])
	quotas.WatchRules(*b.loadBalancer.Connections().SecurityGroups()...)
	b.warnOfIPv6Peers()
	return b
}

func describeBalancer(options *balancerSpec) protocol.Balancer {
	described := protocol.Balancer{Public: options.Public}
	for _, port := range options.Ports {
		described.Ports = append(described.Ports, strconv.Itoa(port))
	}
	if options.Existing != nil {
		described.Existing = *options.Existing.LoadBalancerArn()
	}
	for i, subnet := range options.subnets {
		zone := protocol.BalancerZone{Name: *subnet.AvailabilityZone(), SubnetID: *subnet.SubnetId()}
		if i < len(options.EipAllocationIds) {
			zone.AllocationID = options.EipAllocationIds[i]
		}
		described.Zones = append(described.Zones, zone)
	}
	return described
}

// warnOfIPv6Peers says nothing of an imported load balancer, which may be dual-stack.
func (b *balancer) warnOfIPv6Peers() {
	isIPv6 := func(given awsec2.IConnectable) bool {
		peer, isPeer := given.(awsec2.IPeer)
		return isPeer && peer.ToIngressRuleConfig().CidrIpv6 != nil
	}
	at := slices.IndexFunc(b.spec.balancer.AllowFrom, isIPv6)
	if at < 0 {
		return
	}
	resource, isOwn := stacks.Node(b.loadBalancer).DefaultChild().(elb.CfnLoadBalancer)
	if isOwn && (resource.IpAddressType() == nil || *resource.IpAddressType() == "ipv4") {
		problems.Warn(b.scope, "balancerIpv4Only", "LoadBalancer.AllowFrom["+strconv.Itoa(at)+"] is an IPv6 range, "+
			"and the load balancer has only IPv4 addresses, so nothing connects from there. "+
			"Pass one whose IpAddressType is DUAL_STACK as LoadBalancer.Existing, or remove the range.")
	}
}

func newLoadBalancer(scope constructs.Construct, vpc awsec2.IVpc, options *balancerSpec) elb.NetworkLoadBalancer {
	// A load balancer made without a security group can never get one, and CDK's default depends on a feature flag.
	group := awsec2.NewSecurityGroup(scope, jsii.String("LoadBalancerSecurityGroup"), &awsec2.SecurityGroupProps{
		Vpc: vpc, AllowAllOutbound: jsii.Bool(false), Description: jsii.String("readyhost load balancer"),
	})
	created := elb.NewNetworkLoadBalancer(scope, jsii.String("LoadBalancer"), &elb.NetworkLoadBalancerProps{
		Vpc: vpc, VpcSubnets: &awsec2.SubnetSelection{Subnets: &options.subnets}, InternetFacing: &options.Public,
		SecurityGroups: &[]awsec2.ISecurityGroup{group}, CrossZoneEnabled: jsii.Bool(true),
	})
	resource := stacks.Node(created).DefaultChild().(awscdk.CfnResource)
	nag.Acknowledge(resource, nag.Rule("ELB2", "A network load balancer logs only TLS listeners, and these are TCP."))
	if len(options.EipAllocationIds) > 0 {
		var mappings []any
		// The two lists differ in length only while a look-up is pending.
		for i := range min(len(options.subnets), len(options.EipAllocationIds)) {
			mappings = append(mappings, map[string]any{
				"SubnetId": options.subnets[i].SubnetId(), "AllocationId": options.EipAllocationIds[i],
			})
		}
		resource.AddPropertyOverride(jsii.String("SubnetMappings"), mappings)
		resource.AddPropertyDeletionOverride(jsii.String("Subnets"))
	}
	return created
}

// addListener adds a listener and its target group. They are named after the port, so reordering Ports changes nothing.
func (b *balancer) addListener(port int, targetType elb.TargetType) {
	scope := constructs.NewConstruct(b.scope, jsii.String("Port"+strconv.Itoa(port)))
	targets := elb.NewNetworkTargetGroup(scope, jsii.String("Targets"), &elb.NetworkTargetGroupProps{
		Vpc: b.spec.vpc, Port: jsii.Number(port), Protocol: elb.Protocol_TCP, TargetType: targetType,
		CrossZoneEnabled: jsii.Bool(true), PreserveClientIp: jsii.Bool(false),
		DeregistrationDelay: awscdk.Duration_Seconds(jsii.Number(drainSeconds)),
		HealthCheck: &elb.HealthCheck{
			Interval:                awscdk.Duration_Seconds(jsii.Number(checkSeconds)),
			HealthyThresholdCount:   jsii.Number(checksForVerdict),
			UnhealthyThresholdCount: jsii.Number(checksForVerdict),
		},
	})
	listener := elb.NewNetworkListener(scope, jsii.String("Listener"), &elb.NetworkListenerProps{
		LoadBalancer: b.loadBalancer, Port: jsii.Number(port), Protocol: elb.Protocol_TCP,
		DefaultTargetGroups: &[]elb.INetworkTargetGroup{targets},
	})
	bulk.DependOn(listener, b.guard)
	reach.DescribeListener(b.spec.transport, listener, port)
	b.targetGroups = append(b.targetGroups, targets)
	b.open = append(b.open, listener)
}

// allowToHosts lets the load balancer reach the hosts. If it has no security group, they let in the VPC's range.
func (b *balancer) allowToHosts(port int) {
	const description = "readyhost: load balancer"
	vpc := b.spec.vpc
	hosts := b.identity.securityGroups[0]
	own := *b.loadBalancer.Connections().SecurityGroups()
	if len(own) > 0 {
		b.open = append(b.open, securitygroups.Allow(b.scope, vpc, own[0], hosts, port, description)...)
	} else {
		b.open = append(b.open, securitygroups.AllowRange(*vpc.VpcCidrBlock(), hosts, port, description)...)
	}
}

func (b *balancer) allowFromPeers(port int) {
	const description = "readyhost: AllowFrom"
	connections := b.loadBalancer.Connections()
	for _, peer := range b.spec.balancer.AllowFrom {
		groups := *peer.Connections().SecurityGroups()
		if len(groups) == 0 {
			connections.AllowFrom(peer, awsec2.Port_Tcp(jsii.Number(port)), jsii.String(description))
		}
		// For a group, Connections would make the stack of an existing load balancer refer to that of the peer.
		for _, group := range groups {
			securitygroups.Allow(b.scope, b.spec.vpc, group, (*connections.SecurityGroups())[0], port, description)
		}
	}
}

// register sends the traffic to one instance or address, once needs are complete.
func (b *balancer) register(targetID string, needs []constructs.IDependable) {
	b.targetID = targetID
	for _, targets := range b.targetGroups {
		resource := stacks.Node(targets).DefaultChild().(awscdk.CfnResource)
		resource.AddPropertyOverride(jsii.String("Targets"), []any{map[string]any{"Id": targetID}})
		bulk.DependOn(resource, needs...)
	}
}

func (b *balancer) targetGroupArns() (arns []string) {
	for _, targets := range b.targetGroups {
		arns = append(arns, *targets.TargetGroupArn())
	}
	return arns
}

// dnsName panics for a load balancer that was imported without its name.
func (b *balancer) dnsName() (name *string) {
	if problems.Try(func() { name = b.loadBalancer.LoadBalancerDnsName() }) != "" {
		problem := "DnsName() is that of LoadBalancer.Existing " + stacks.Path(b.loadBalancer) +
			", which was imported without it. Set NetworkLoadBalancerAttributes.LoadBalancerDnsName."
		problems.List{problem}.RaiseAt(stacks.Path(b.scope))
	}
	return name
}

// orNil returns the load balancer, or nil for a nil balancer.
func (b *balancer) orNil() elb.INetworkLoadBalancer {
	if b == nil {
		return nil
	}
	return b.loadBalancer
}
