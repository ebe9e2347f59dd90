package compute

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	elb "github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/quotas"
	"github.com/readyhost/readyhost/internal/synth/securitygroups"
	"github.com/readyhost/readyhost/internal/synth/settings"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// attachment is one target group of the user's that a host or a group is in.
//
// The hosts' stack refers to the target group, unless that is in a later stack: one that needs the hosts' stack. The
// later stack then gets the rules and a Serving resource of its own, and each side looks the other up at deploy.
//
// Node calls this code, where a panic would leave jsii unusable. So problems are reported at the end of synth.
type attachment struct {
	*serving

	targetGroup elb.ITargetGroup
	// own is nil for an imported target group.
	own elb.CfnTargetGroup
	// index is its place among the target groups of the properties.
	index int
	// sources is nil for a network target group.
	sources *securitygroups.Sources
	// later is the Serving resource in a later stack, or nil.
	later           awscdk.CfnResource
	laterProperties protocol.Serving
}

// attach puts the hosts into a target group, and returns CDK's part: a type and no target, as for its own groups.
func (s *serving) attach(targetGroup elb.ITargetGroup, isApplication bool) *elb.LoadBalancerTargetProps {
	if targetGroup == nil {
		problems.List{"The target group is nil. Pass this construct in the Targets of listener.AddTargets."}.
			RaiseAt(stacks.Path(s.scope))
	}
	a := &attachment{serving: s, targetGroup: targetGroup}
	a.own, _ = stacks.Node(targetGroup).DefaultChild().(elb.CfnTargetGroup)
	targetType := a.targetType()
	result := &elb.LoadBalancerTargetProps{TargetType: targetType}
	arn := *targetGroup.TargetGroupArn()
	isLater := a.own != nil && a.comesLater(targetGroup)
	if slices.Contains(s.attached, arn) || a.report(a.check(targetType, isLater)) {
		return result
	}
	s.attached = append(s.attached, arn)
	s.begin()
	s.mayNeedAddress = s.mayNeedAddress || a.own == nil || targetType == elb.TargetType_IP
	a.index = len(s.properties.TargetGroups)

	group := protocol.TargetGroup{Arn: arn, Attached: true}
	switch {
	case a.own == nil:
		s.add(group, s.provider.ImportedTargetGroup(arn))
	case isLater:
		a.addLater(group)
	default:
		group.Settings = settings.Of(a.own).Token()
		s.add(group, s.provider.TargetGroupsOf(stacks.Of(targetGroup)))
	}
	if s.resource != nil {
		s.grants = append(s.grants, s.provider.AllowTargetGroupReads())
		s.dependOn(s.grants...)
	}
	if isApplication {
		a.sources = securitygroups.NewSources()
		targetGroup.(elb.IApplicationTargetGroup).RegisterConnectable(a.sources, nil)
		quotas.WatchRules(s.identity.securityGroups[0])
	}
	awscdk.Aspects_Of(s.members.resourceOfHosts()).Add(&atSynth{sync.OnceFunc(a.finish)}, nil)
	return result
}

// atSynth is an aspect that runs once the app is complete.
type atSynth struct{ once func() }

// Visit implements awscdk.IAspect.
func (a *atSynth) Visit(constructs.IConstruct) { a.once() }

// setting resolves a property of the target group. It is "" if that is unset, or known only at deploy.
func (a *attachment) setting(value *string) string {
	if value == nil {
		return ""
	}
	resolved, _ := stacks.Of(a.targetGroup).Resolve(value).(string)
	return resolved
}

// targetType is the one that the target group has already, and otherwise instance.
func (a *attachment) targetType() elb.TargetType {
	if a.own != nil && a.setting(a.own.TargetType()) != "" {
		return elb.TargetType(strings.ToUpper(a.setting(a.own.TargetType())))
	}
	return elb.TargetType_INSTANCE
}

func (a *attachment) check(targetType elb.TargetType, isLater bool) (list problems.List) {
	path, stack := stacks.Path(a.targetGroup), stacks.Of(a.targetGroup)
	switch {
	case targetType == elb.TargetType_INSTANCE:
	case a.target.Group() != nil:
		list.Addf("The target group %s has the TargetType %s, and Auto Scaling registers only instances. "+
			"Give the group a target group whose TargetType is INSTANCE.", path, targetType)
	case targetType != elb.TargetType_IP:
		list.Addf("The target group %s has the TargetType %s, which cannot hold a host. "+
			"Give the host a target group whose TargetType is INSTANCE or IP.", path, targetType)
	}
	isOutside := stacks.Path(stacks.Root(stack)) != stacks.Path(stacks.Root(stacks.Of(a.scope)))
	if isLater && (!isOutside || text.HasToken(*stack.StackName())) {
		list.Addf("The target group %s is in a stack that needs this one, and one of the two is nested, which would "+
			"close a cycle. Put the load balancer in the hosts' stack, or make the VPC in a stack that comes before both.",
			path)
	}
	return list
}

// report reports whether there are problems, and has them end the synth.
func (a *attachment) report(list problems.List) bool {
	if len(list) > 0 {
		for i := range list {
			list[i] = stacks.Path(a.scope) + ": " + list[i]
		}
		stacks.Node(stacks.Of(a.scope)).AddValidation(&problems.Validation{Problems: list})
	}
	return len(list) > 0
}

// comesLater reports whether a construct's stack is known to need that of the hosts: for its VPC, or because the
// user has said so. CDK itself finds the references between stacks only when it is too late to add a resource.
func (a *attachment) comesLater(construct constructs.IConstruct) bool {
	home, other := stacks.Of(a.scope), stacks.Root(stacks.Of(construct))
	if !stacks.Holds(other, home) {
		home = stacks.Root(home)
	}
	if stacks.Holds(home, construct) {
		return false
	}
	_, isMadeHere := stacks.Node(a.spec.vpc).DefaultChild().(awsec2.CfnVPC)
	return isMadeHere && stacks.Holds(home, a.spec.vpc) || needsStack(other, home)
}

func needsStack(stack, needed awscdk.Stack) bool {
	return slices.ContainsFunc(*stack.Dependencies(), func(each awscdk.Stack) bool {
		return stacks.Same(each, needed) || needsStack(each, needed)
	})
}

// addLater adds the Serving resource beside a target group of a later stack, which makes the first registration. The
// one beside the hosts makes those of later deploys, so that a replaced host never waits for the other stack.
func (a *attachment) addLater(group protocol.TargetGroup) {
	home, stack := stacks.Of(a.scope), stacks.Of(a.targetGroup)
	p := provider.Of(stack)
	id := p.NameOf("Serving", a.targetGroup) + p.NameOf("", a.scope)
	a.later = p.NewResource(stack, id, protocol.ServingType, struct{}{}, 0)
	bulk.DependOn(a.later, p.AllowTargetHealth(), p.AllowTargetGroupReads(), p.AllowContinuation())

	group.Register = true
	group.Settings = settings.Of(a.own).Token()
	a.laterProperties = protocol.Serving{
		TargetGroups: []protocol.TargetGroup{group}, Unchecked: a.properties.Unchecked, Timeout: a.properties.Timeout,
	}
	if a.target.Group() != nil {
		ref := *a.target.Group()
		ref.Key = a.provider.ForOtherStacks(ref.Key)
		ref.TemplateID = "" // Its export would keep the group from rolling.
		a.laterProperties.Group = &ref
		bulk.DependOn(a.later, p.AllowAttaching(home))
	} else {
		logicalID := *a.members.resourceOfHosts().LogicalId()
		a.laterProperties.Instance = &protocol.StackResource{Stack: *home.StackId(), LogicalID: logicalID}
		bulk.DependOn(a.later, p.AllowLookUpsIn(home, false), p.AllowRegistering(p.TargetGroupsOf(stack)))
	}

	where := &protocol.LaterTargetGroup{ServingID: *a.later.LogicalId()}
	where.StackResource = protocol.StackResource{Stack: *stack.StackName(), LogicalID: *a.own.LogicalId()}
	a.add(protocol.TargetGroup{Later: where, Attached: true, Register: true}, a.provider.TargetGroupsOf(stack))
	a.grants = append(a.grants, a.provider.AllowLookUpsIn(stack, true))
}

// finish runs at synth, when the target group has its listeners and its health check.
func (a *attachment) finish() {
	listeners := *constructs.Dependable_Of(a.targetGroup.LoadBalancerAttached()).DependencyRoots()
	if list := a.checkOrder(listeners); len(list) > 0 {
		// CDK would stop at the cycle before any validation, and give no fix. So the hosts leave the app that fails.
		parent := stacks.Node(stacks.Node(a.scope).Scope())
		parent.TryRemoveChild(stacks.Node(a.scope).Id())
		a.report(list)
		return
	}
	last := a.scope
	if a.later != nil {
		last = a.later
	}
	needs, isOpen := a.openPorts(last)
	for _, listener := range listeners {
		// A listener's children are all its target groups and rules, which may be another host's.
		if resource := stacks.Node(listener).DefaultChild(); resource != nil {
			listener = resource
		}
		needs = append(needs, listener)
	}
	a.properties.TargetGroups[a.index].Unopened = !isOpen
	if a.later == nil {
		a.dependOn(needs...)
	} else {
		a.laterProperties.TargetGroups[0].Unopened = !isOpen
		bulk.DependOn(a.later, needs...)
		writeServing(a.later, a.laterProperties)
		a.nameLater()
	}
	a.write()
}

// nameLater names the resource after what it joins, and not after their paths. If it were renamed while they stay, the
// Delete of the old one would take the hosts out.
func (a *attachment) nameLater() {
	hosts := a.members.resourceOfHosts()
	joined := protocol.Digest(
		a.setting(a.own.LogicalId()), stacks.Path(stacks.Of(hosts)), fmt.Sprint(stacks.Of(hosts).Resolve(hosts.LogicalId())),
	)
	a.later.OverrideLogicalId(jsii.String("Serving" + strings.ToUpper(joined[:12])))
}

func (a *attachment) openPorts(last constructs.Construct) (rules []constructs.IDependable, isOpen bool) {
	if a.sources == nil || a.own == nil {
		return nil, false
	}
	checkPort, _ := strconv.Atoi(a.setting(a.own.HealthCheckPort())) // Any other value means the traffic's port.
	return a.sources.Open(last, a.spec.vpc, a.identity.securityGroups[0], checkPort)
}

// checkOrder finds the cycles that the app has closed since the hosts were attached.
func (a *attachment) checkOrder(listeners []constructs.IConstruct) (list problems.List) {
	path, home := stacks.Path(a.targetGroup), stacks.Of(a.scope)
	if a.later != nil {
		home = stacks.Of(a.later)
	} else if a.own != nil && a.comesLater(a.targetGroup) {
		list.Addf("The stack of the target group %s was made to depend on this one after the hosts were attached, "+
			"which closes a cycle. Call AddStackDependency before AddTargets.", path)
		return list
	}
	for _, listener := range listeners {
		needsHome := stacks.Holds(home, a.targetGroup) || a.later == nil && a.comesLater(listener)
		if needsHome && !stacks.Holds(home, listener) {
			list.Addf("The target group %s gets its traffic from %s, whose stack cannot be deployed first, so no deploy "+
				"could wait for healthy targets. Make the target group in that stack, as listener.AddTargets does.",
				path, stacks.Path(listener))
		}
	}
	for _, construct := range append(listeners, a.targetGroup) {
		waiter := a.waiterAbove(construct)
		if waiter != nil && a.later == nil && a.own != nil {
			list.Addf("%s depends on these hosts, which wait for its target group %s, and that closes a cycle. "+
				"Remove the dependency: a host gets no traffic until it has passed.", stacks.Path(waiter), path)
			break
		}
	}
	return list
}

// waiterAbove returns the construct or a scope of it, if that depends on something that comes after the target group.
func (a *attachment) waiterAbove(construct constructs.IConstruct) constructs.IConstruct {
	after := []string{stacks.Path(a.scope)}
	hostsWaitForIt := a.target.Group() != nil || a.mayNeedAddress && a.spec.lasting.isNeededAtLaunch()
	if hostsWaitForIt && construct == a.targetGroup {
		for _, step := range a.target.LastStep() {
			after = append(after, stacks.Path(step.(constructs.IConstruct)))
		}
	}
	for _, scope := range *stacks.Node(construct).Scopes() {
		for _, needed := range *stacks.Node(scope).Dependencies() {
			if slices.Contains(after, stacks.Path(needed)) {
				return scope
			}
		}
	}
	return nil
}
