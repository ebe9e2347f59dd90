package compute

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/settings"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// This file has a single host and a group as members of target groups.

func (i *instance) resourceOfHosts() awscdk.CfnResource { return i.resource }

// join leaves an attached target group to the handler. CloudFormation would register the host before its commands, and
// would drop the old instance before the new one is healthy.
func (i *instance) join(s *serving, group *protocol.TargetGroup, on provider.TargetGroups) {
	if !group.Attached {
		return
	}
	group.Register = true
	s.grants = append(s.grants, i.provider.AllowRegistering(on))
}

func (i *instance) follow(s *serving) {
	s.properties.Restarts = slices.Concat([]string{i.id}, i.launch.valuesThat(restarts), i.launch.valuesThat(updates))
	if len(s.attached) > 0 {
		s.properties.InstanceID = i.id
	}
	if s.mayNeedAddress {
		s.properties.Address = *i.privateIP()
	}
	if s.mayNeedAddress && i.spec.lasting.isNeededAtLaunch() {
		i.vacateBeforeLaunch(s)
	}
}

// vacateBeforeLaunch has the host's address deregistered before a new instance takes it over.
func (i *instance) vacateBeforeLaunch(s *serving) {
	if s.vacating == nil {
		s.vacating = i.provider.NewResource(i.scope, "Vacating", protocol.ServingType, struct{}{}, 0)
		bulk.DependOn(s.vacating, i.provider.AllowTargetHealth(), i.provider.AllowContinuation())
		bulk.DependOn(i.resource, s.vacating)
	}
	bulk.DependOn(s.vacating, s.grants...)
	isOwn := func(g protocol.TargetGroup) bool { return !g.Attached }
	writeServing(s.vacating, protocol.Serving{
		TargetGroups: slices.DeleteFunc(slices.Clone(s.properties.TargetGroups), isOwn),
		Address:      s.properties.Address,
		Vacates:      *i.launch.attribute(protocol.AttrTemplateName),
	})
}

func (p *pool) resourceOfHosts() awscdk.CfnResource { return p.group }

// join lists the target group in the Auto Scaling group, which registers a host after its launch hook and drains it
// before its terminate hook. Only the target group of a later stack has to be attached by the handler.
func (p *pool) join(s *serving, group *protocol.TargetGroup, on provider.TargetGroups) {
	p.provider.ForwardWarnings(p.events)
	bulk.DependOn(p.events.Tick, p.provider.AllowTargetHealth(), p.provider.AllowDraining(on))
	if !s.properties.Unchecked {
		bulk.DependOn(p.events.Tick, p.provider.AllowServesTag())
	}
	if group.Later != nil {
		// AWS does not say that an update of the group keeps what a call has attached, so each one attaches it again.
		s.properties.Restarts = []string{settings.Of(p.group).Token()}
		s.grants = append(s.grants, p.provider.AllowAttaching(stacks.Of(p.scope)))
		return
	}
	var arns []string
	for _, each := range append(slices.Clone(s.properties.TargetGroups), *group) {
		if each.Later == nil {
			arns = append(arns, each.Arn)
		}
	}
	p.group.SetTargetGroupArns(jsii.Strings(arns...))
}

// follow tells the handler of the group's events where to drain a warned host, and where a roll waits for health.
func (p *pool) follow(s *serving) {
	all := slices.Clone(s.properties.TargetGroups)
	for i := range all {
		all[i].Settings = ""
	}
	config := protocol.Group{Drains: all}
	if !s.properties.Unchecked {
		config.TargetGroups = all
		config.Commands = *awscdk.Lazy_String(&commandsText{p.scope, nameCommand}, nil)
	}
	fields := provider.ToFields(config)
	for _, name := range []string{"Drains", "TargetGroups", "Commands"} {
		if fields[name] != nil {
			p.events.Tick.AddOverride(jsii.String("Metadata."+protocol.GroupMetadataKey+"."+name), fields[name])
		}
	}
	bulk.DependOn(p.events.Tick, s.grants...)
}
