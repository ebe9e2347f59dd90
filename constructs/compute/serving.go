package compute

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/reach"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

const (
	// longestUnhealthy is how long a port may stay unhealthy after the last command. Readiness.Script or a command is
	// the place to wait for a service that takes longer to start.
	longestUnhealthy = 10 * time.Minute
	// checkTimeoutSeconds is AWS's default for a check over TCP.
	checkTimeoutSeconds = 10
)

// serving is all target groups of a host or a group, those of LoadBalancer and those that are attached, and the one
// resource that waits for them. That resource comes after the steps and commands. It is no step itself, because
// commands wait for the steps, and a command may be what starts the service.
type serving struct {
	*base

	target  *reach.Target
	members members
	// properties is nil until there is a target group.
	properties *protocol.Serving
	// resource is nil while there is nothing to wait for or to register.
	resource awscdk.CfnResource

	// attached has the ARNs of the attached target groups.
	attached []string
	// mayNeedAddress is set if one of them may know its targets by address.
	mayNeedAddress bool
	// grants has what the handler needs for them, beyond what every Serving resource needs.
	grants []constructs.IDependable
	// vacating is nil unless one of them may have an address that a replacement takes over.
	vacating awscdk.CfnResource
}

// members is the side of a target group's membership in which a single host and a group differ.
type members interface {
	// resourceOfHosts is the instance, or the Auto Scaling group.
	resourceOfHosts() awscdk.CfnResource
	// join adds what the hosts need for one more target group.
	join(s *serving, group *protocol.TargetGroup, grantOn provider.TargetGroups)
	// follow is told whenever the target groups have changed.
	follow(s *serving)
}

// newServing creates nothing for a nil balancer.
func newServing(b *base, target *reach.Target, m members, balancer *balancer) *serving {
	s := &serving{base: b, target: target, members: m}
	if balancer == nil {
		return s
	}
	s.begin()
	s.properties.TargetID = balancer.targetID
	own := s.provider.TargetGroupsOf(stacks.Of(s.scope))
	for i, arn := range balancer.targetGroupArns() {
		s.add(protocol.TargetGroup{Arn: arn, Port: s.spec.balancer.Ports[i]}, own)
	}
	s.dependOn(balancer.open...)
	s.write()
	return s
}

// begin makes the properties, the first time.
func (s *serving) begin() {
	if s.properties == nil {
		s.properties = &protocol.Serving{
			Group:     s.target.Group(),
			Unchecked: s.spec.readiness.Disabled,
			Timeout:   protocol.Seconds(min(s.spec.readiness.Timeout, longestUnhealthy).Seconds()),
			Notice:    checksForVerdict*checkSeconds + checkTimeoutSeconds,
			Commands:  *awscdk.Lazy_String(&commandsText{s.scope, describeCommand}, nil),
		}
	}
}

// add adds a target group, and the resource with the first one that needs it.
func (s *serving) add(group protocol.TargetGroup, grantOn provider.TargetGroups) {
	s.members.join(s, &group, grantOn)
	s.properties.TargetGroups = append(s.properties.TargetGroups, group)
	if s.resource == nil && (group.Register || !s.properties.Unchecked) {
		p := s.provider
		s.resource = p.NewResource(s.scope, "Serving", protocol.ServingType, struct{}{}, 0)
		s.dependOn(s.target.Ready(), p.AllowTargetHealth(), p.AllowContinuation())
	}
}

func (s *serving) dependOn(needs ...constructs.IDependable) {
	if s.resource != nil {
		bulk.DependOn(s.resource, needs...)
	}
}

// write puts the target groups as they now are into the template.
func (s *serving) write() {
	s.members.follow(s)
	if s.resource != nil {
		writeServing(s.resource, *s.properties)
	}
}

func writeServing(resource awscdk.CfnResource, properties protocol.Serving) {
	if properties.Unchecked {
		isCloudFormations := func(g protocol.TargetGroup) bool { return !g.Register }
		properties.TargetGroups = slices.DeleteFunc(slices.Clone(properties.TargetGroups), isCloudFormations)
	}
	fields := provider.ToFields(properties)
	fields["ServiceTimeout"] = int(protocol.ServiceTimeout(properties.Wait()).Seconds())
	resource.AddOverride(jsii.String("Properties"), fields)
}

// commandsText has a line for each command of a host or a group. It is made at synth, when all have been added.
type commandsText struct {
	scope constructs.Construct
	line  func(awscdk.CfnResource) string
}

// Produce implements awscdk.IStableStringProducer.
func (t *commandsText) Produce() *string {
	var lines []string
	for _, each := range *stacks.Node(t.scope).FindAll(constructs.ConstructOrder_PREORDER) {
		resource, isResource := each.(awscdk.CfnResource)
		if isResource && *resource.CfnResourceType() == protocol.CommandType {
			lines = append(lines, t.line(resource))
		}
	}
	return jsii.String(strings.Join(lines, "\n"))
}

// describeCommand changes whenever the command's properties do. Its Ref makes a resource wait for the command.
func describeCommand(command awscdk.CfnResource) string {
	properties, _ := json.Marshal(command.CfnProperties()) // They have come from JSON.
	return *command.Ref() + " " + text.Fingerprint(string(properties))
}

// nameCommand does not refer to the command, so it suits a resource that comes before it.
func nameCommand(command awscdk.CfnResource) string { return *command.LogicalId() }
