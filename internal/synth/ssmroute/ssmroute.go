// Package ssmroute ties hosts to their way to SSM. An agent that starts without one can sleep for half an hour, so
// the way has to exist before the host boots, in whichever order the two are declared.
//
// The way is a default route or a VPC's endpoints. A registry for each VPC holds its endpoints and its hosts.
package ssmroute

import (
	"fmt"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/memo"
	"github.com/readyhost/readyhost/internal/synth/securitygroups"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/subnets"
)

var registryID = memo.Of(func(vpc awsec2.IVpc) *string {
	return jsii.String("ReadyhostSsm" + *stacks.Node(vpc).Addr())
})

// registry lives in the VPC's stack, and holds no resources.
type registry struct {
	constructs.Construct

	vpc       awsec2.IVpc
	endpoints *Endpoints
	hosts     []*Host
}

// found remembers each VPC's registry, which saves asking CDK again.
var found = map[awsec2.IVpc]*registry{}

// find returns the VPC's registry, or nil if it has none yet.
func find(vpc awsec2.IVpc) *registry {
	if found[vpc] == nil {
		found[vpc], _ = stacks.Node(stacks.Of(vpc)).TryFindChild(registryID(vpc)).(*registry)
	}
	return found[vpc]
}

func registryOf(vpc awsec2.IVpc) *registry {
	r := find(vpc)
	if r == nil {
		r = &registry{vpc: vpc}
		constructs.NewConstruct_Override(r, stacks.Of(vpc), registryID(vpc))
	}
	return r
}

// Endpoints is a VPC's interface endpoints for SSM.
type Endpoints struct {
	Scope         constructs.Construct
	SecurityGroup awsec2.ISecurityGroup
}

// EndpointsOf returns the VPC's endpoints, or nil.
func EndpointsOf(vpc awsec2.IVpc) *Endpoints {
	r := find(vpc)
	if r == nil {
		return nil
	}
	return r.endpoints
}

// AddEndpoints makes the VPC's hosts wait for e.
func AddEndpoints(vpc awsec2.IVpc, e *Endpoints) {
	r := registryOf(vpc)
	r.endpoints = e
	for _, host := range r.hosts {
		// Endpoints in a third stack are left out if the host has another way. That stack is declared after the host
		// and may refer to it, so waiting for it could close a cycle.
		inThirdStack := !stacks.Same(e.Scope, vpc) && !stacks.Holds(stacks.Of(e.Scope), host.Scope)
		if !inThirdStack || host.limitsOutbound() || !HasDefaultRoute(vpc, host.Subnet) {
			r.Link(host)
		}
	}
}

// Host is an instance that needs SSM.
type Host struct {
	Scope          constructs.Construct
	Instance       constructs.Construct
	Subnet         awsec2.ISubnet
	SecurityGroups []awsec2.ISecurityGroup
	// Fix completes the error for a host with no way to SSM.
	Fix string

	linked bool
}

// AddHost makes host wait for its way to SSM, and fails synth if it has none.
func AddHost(vpc awsec2.IVpc, host *Host) {
	r := registryOf(vpc)
	r.hosts = append(r.hosts, host)
	if r.endpoints != nil {
		r.Link(host)
		if host.linked {
			return
		}
	}
	hasRoute := HasDefaultRoute(vpc, host.Subnet)
	if !hasRoute || host.limitsOutbound() {
		search := &lateSearch{vpc: vpc, host: host, found: hasRoute}
		awscdk.Aspects_Of(host.Instance).Add(search, nil)
		stacks.Node(host.Scope).AddValidation(search)
	}
}

// Link makes host wait for the endpoints. It is exported because jsii refuses a construct with no method of its own.
func (r *registry) Link(host *Host) {
	if r.comesTooLate(host) {
		return
	}
	host.linked = true
	bulk.DependOn(host.Instance, r.endpoints.Scope)
	if host.limitsOutbound() {
		rules := securitygroups.AllowEndpoints(host.Scope, r.vpc, host.SecurityGroups[0], r.endpoints.SecurityGroup)
		bulk.DependOn(host.Instance, rules...)
	}
}

// comesTooLate reports whether the endpoints are deployed after the host. That is so when one stack holds both the VPC
// and the host, and the endpoints are outside it.
func (r *registry) comesTooLate(host *Host) bool {
	for stack := stacks.Of(host.Scope); stack != nil; stack = stack.NestedStackParent() {
		if stacks.Holds(stack, r.vpc) {
			return !stacks.Holds(stack, r.endpoints.Scope)
		}
	}
	return false
}

func (h *Host) limitsOutbound() bool {
	return !slices.ContainsFunc(h.SecurityGroups, securitygroups.AllowsAllOutbound)
}

// HasDefaultRoute reports whether the subnet is known, or for an imported one presumed, to reach the internet.
func HasDefaultRoute(vpc awsec2.IVpc, subnet awsec2.ISubnet) bool {
	if subnets.IsImported(subnet) {
		return subnets.TypeOf(vpc, subnet) != awsec2.SubnetType_PRIVATE_ISOLATED
	}
	if !routed[subnet] {
		routed[subnet] = stacks.Node(subnet).TryFindChild(jsii.String("DefaultRoute")) != nil
	}
	return routed[subnet]
}

// routed saves asking CDK again about a subnet that has a default route. One without may yet be given one.
var routed = map[awsec2.ISubnet]bool{}

// NoRoute returns the problem of a host that has no way to SSM, or "" if it has or may have one.
func NoRoute(vpc awsec2.IVpc, subnet awsec2.ISubnet, fix string) string {
	if subnets.IsImported(subnet) || HasDefaultRoute(vpc, subnet) || EndpointsOf(vpc) != nil {
		return ""
	}
	return unreachable(subnet, fix)
}

func unreachable(subnet awsec2.ISubnet, fix string) string {
	return fmt.Sprintf("Subnets selects %s, which has no route to SSM. Add network.NewSsmEndpoints for the VPC, "+
		"select a subnet with a NAT gateway, or %s.", *stacks.Node(subnet).Id(), fix)
}
