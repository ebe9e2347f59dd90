package ssmroute

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/subnets"
)

// lateSearch looks, once the app is complete, for endpoints or a default route that the user made.
type lateSearch struct {
	vpc   awsec2.IVpc
	host  *Host
	found bool
}

// Visit implements awscdk.IAspect.
func (s *lateSearch) Visit(constructs.IConstruct) {
	if s.host.linked {
		s.found = true
		return
	}
	if s.host.limitsOutbound() {
		problems.Warn(s.host.Scope, "ssmEgressUnknown", "None of the host's SecurityGroups allows all outbound traffic. "+
			"The deploy fails unless one lets port 443 out to SSM. network.SsmEndpoints adds that rule by itself.")
	}
	if s.found {
		return
	}
	for _, stack := range slices.Compact([]awscdk.Stack{stacks.Of(s.vpc), stacks.Of(s.host.Scope)}) {
		for _, node := range *stacks.Node(stack).FindAll(constructs.ConstructOrder_PREORDER) {
			if s.leadsToSSM(stack, node) {
				bulk.DependOn(s.host.Instance, node)
				s.found = true
			}
		}
	}
	if !s.found && subnets.IsImported(s.host.Subnet) {
		problems.Warn(s.host.Scope, "ssmRouteUnknown", "The host's subnet is isolated and imported. "+
			"The deploy fails unless the VPC already has ssm and ssmmessages endpoints.")
		s.found = true
	}
}

func (s *lateSearch) leadsToSSM(stack awscdk.Stack, node constructs.IConstruct) bool {
	switch resource := node.(type) {
	case awsec2.CfnVPCEndpoint:
		name, _ := json.Marshal(stack.Resolve(resource.ServiceName()))
		isSSM := strings.Contains(string(name), `.ssm"`) || strings.Contains(string(name), `.ssmmessages"`) ||
			strings.Contains(string(name), `.ec2messages"`)
		return isSSM && *resource.VpcId() == *s.vpc.VpcId()
	case awsec2.CfnRoute:
		destination := resource.DestinationCidrBlock()
		return destination != nil && *destination == "0.0.0.0/0" && !subnets.IsImported(s.host.Subnet) &&
			*resource.RouteTableId() == *s.host.Subnet.RouteTable().RouteTableId()
	}
	return false
}

// Validate implements constructs.IValidation.
func (s *lateSearch) Validate() *[]*string {
	if s.found {
		return &[]*string{}
	}
	late := EndpointsOf(s.vpc)
	if late != nil {
		return jsii.Strings(fmt.Sprintf("The host's only route to SSM is %s, which is deployed after the host's stack. "+
			"Move the endpoints to the VPC's stack, or %s.", stacks.Path(late.Scope), s.host.Fix))
	}
	return jsii.Strings(unreachable(s.host.Subnet, s.host.Fix))
}
