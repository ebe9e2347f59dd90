package files

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/reach"
	"github.com/readyhost/readyhost/internal/synth/ssmroute"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/subnets"
)

// AwaitRoute makes the resource that has the files placed wait for the hosts' way to S3, and warns on scope if the app
// shows none. It is no refusal, since an endpoint may have been made by hand.
func (c Content) AwaitRoute(scope constructs.Construct, resource awscdk.CfnResource, site reach.Site) {
	if len(c.Files) > 0 && site.Vpc != nil && !site.PendingLookup {
		awscdk.Aspects_Of(resource).Add(&routeSearch{scope: scope, resource: resource, site: site}, nil)
	}
}

// routeSearch is an aspect, so that it finds an endpoint that is declared after the hosts.
type routeSearch struct {
	scope    constructs.Construct
	resource awscdk.CfnResource
	site     reach.Site
}

// Visit implements awscdk.IAspect.
func (s *routeSearch) Visit(constructs.IConstruct) {
	allowsAll := func(group awsec2.ISecurityGroup) bool { return *group.AllowAllOutbound() }
	if !slices.ContainsFunc(s.site.SecurityGroups, allowsAll) {
		problems.Warn(s.scope, "filesEgressUnknown", "None of the host's SecurityGroups allows all outbound traffic. "+
			"The deploy fails unless one lets port 443 out to S3, from where the host fetches Files.")
	}
	for _, subnet := range s.site.Subnets {
		if ssmroute.HasDefaultRoute(s.site.Vpc, subnet) {
			continue
		}
		ways := s.waysFrom(subnet)
		bulk.DependOn(s.resource, ways...)
		if len(ways) == 0 {
			problems.Warn(s.scope, "filesRouteUnknown", fmt.Sprintf("The host fetches Files from S3, and this app gives "+
				"its subnet %s no route there. The deploy fails unless the VPC has one already. "+
				"Add a gateway endpoint for S3 with vpc.AddGatewayEndpoint, which is free.", *stacks.Node(subnet).Id()))
			return
		}
	}
}

// waysFrom returns the endpoints and default routes that serve a subnet, in the VPC's stack or the hosts'.
func (s *routeSearch) waysFrom(subnet awsec2.ISubnet) (ways []constructs.IDependable) {
	for _, stack := range slices.Compact([]awscdk.Stack{stacks.Of(s.site.Vpc), stacks.Of(s.scope)}) {
		for _, node := range *stacks.Node(stack).FindAll(constructs.ConstructOrder_PREORDER) {
			if s.leadsToS3(stack, node, subnet) {
				ways = append(ways, node)
			}
		}
	}
	return ways
}

func (s *routeSearch) leadsToS3(stack awscdk.Stack, node constructs.IConstruct, subnet awsec2.ISubnet) bool {
	spell := func(value any) string {
		spelled, _ := json.Marshal(stack.Resolve(value))
		return string(spelled)
	}
	switch resource := node.(type) {
	case awsec2.CfnVPCEndpoint:
		if !strings.Contains(spell(resource.ServiceName()), `.s3"`) || *resource.VpcId() != *s.site.Vpc.VpcId() {
			return false
		}
		// An interface endpoint has no tables, and those of an imported subnet may be unknown.
		tables := resource.RouteTableIds()
		return tables == nil || subnets.IsImported(subnet) ||
			strings.Contains(spell(tables), spell(subnet.RouteTable().RouteTableId()))
	case awsec2.CfnRoute:
		destination := resource.DestinationCidrBlock()
		return destination != nil && *destination == "0.0.0.0/0" && !subnets.IsImported(subnet) &&
			*resource.RouteTableId() == *subnet.RouteTable().RouteTableId()
	}
	return false
}
