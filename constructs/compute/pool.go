package compute

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsssm"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/nag"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/quotas"
	"github.com/readyhost/readyhost/internal/synth/reach"
	"github.com/readyhost/readyhost/internal/synth/settings"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// pool is one Auto Scaling group with its launch, its event rules and its watcher.
//
// All that the first host needs comes before the rules, and the rules come before the group and its watcher, which
// CloudFormation creates side by side. Only commands, Serving and a second watcher may follow the group: anything else
// would come after its first hosts, and go before its last.
type pool struct {
	*base

	spec   *groupSpec
	inputs *scriptInputs
	launch *launch
	// balancer is nil without LoadBalancer.
	balancer *balancer
	// ref is how the handler finds the group without a reference to it.
	ref   protocol.GroupRef
	group awsautoscaling.CfnAutoScalingGroup
	// countsFailedLaunches is set once that metric has been asked for.
	countsFailedLaunches bool
	events               *provider.GroupEvents
	// version is the last resource before the group.
	version awscdk.CfnResource
	checked *checkedGroup
}

func newPool(owner reach.Reachable, b *base, s *groupSpec, inputs *scriptInputs, balancer *balancer) *pool {
	tags := &groupTags{}
	p := &pool{base: b, spec: s, inputs: inputs, balancer: balancer, launch: newGroupLaunch(b, s, tags, inputs)}
	p.ref = protocol.GroupRef{
		Key:        p.provider.UniqueName(p.scope),
		Count:      s.size.least(),
		TemplateID: p.launch.templateID,
	}
	if s.size.scales {
		p.ref.Max = s.size.most()
	}
	version, launchPolicies := p.launch.addVersion(s)
	p.version = version
	if s.kmsKey.key != nil {
		p.provider.AllowAutoScalingOnKey(s.kmsKey.key)
	}
	p.group = p.newGroup()
	tags.group = p.group
	quotas.WatchTags(p.scope, p.group, p.laterTags)
	p.guardGroup()
	p.checked = checkAdditions(p.scope, p.group, s.size)

	if balancer != nil {
		bulk.DependOn(p.launch.resource, balancer.guard)
	}

	events := p.newEvents()
	p.events = events
	bulk.DependOn(events.Tick, launchPolicies...)
	target := reach.NewGroup(owner, s.transport, p.site(events.Tick), p.ref)
	bulk.DependOn(events.Tick, inputs.needs...)
	inputs.content.AwaitRoute(p.scope, events.Tick, target.Site())
	if p.runsScripts() {
		bulk.DependOn(events.Tick, target.Open().Needs...)
	}
	config := p.config(target.RouteSoFar().Host)
	if !s.lasting.isEmpty() || len(p.disks()) > 0 {
		handover, needs := p.lasting.handover()
		handover.Host = config.Host
		handover.Disks = p.disks()
		config.Lasting = &handover
		bulk.DependOn(events.Tick, needs...)
	}
	events.Configure(config)

	watching := protocol.Watcher{Watch: config.Watch, Readiness: p.readiness(config)}
	if p.lasting.ownAddress.resource != nil {
		watching.AddressSettings = settings.Of(p.lasting.ownAddress.resource).Token()
	}
	watcher := p.provider.NewResource(p.scope, "Ready", protocol.GroupType, watching, problems.LongestTimeout)
	bulk.DependOn(p.group, events.Scope)
	if s.size.scales {
		bulk.DependOn(p.version, events.Scope) // The later it reads the live size, the less that can change.
	}
	bulk.DependOn(watcher, events.Scope)
	target.AddStep(p.group, watcher)
	target.AddStep(p.newSecondWatcher(config.Watch))
	return p
}

// laterTags lists the keys that are added to a host after its launch, or those added to the group if they are more.
func (p *pool) laterTags() []string {
	s := p.spec
	onHost := append(s.laterTags(), protocol.StageTag)
	var onGroup []string
	if s.fallbackAfter > 0 {
		onGroup = append(onGroup, protocol.FallbackTag)
	}
	if s.size.scales {
		onGroup = append(onGroup, protocol.SizeTag, protocol.SpareTag, protocol.ParkedTag)
	}
	if s.replaceUnreadyAfter > 0 {
		onHost = append(onHost, protocol.UnreadyTag)
		onGroup = append(onGroup, protocol.ReplacingTag)
	}
	if p.countsFailedLaunches {
		onGroup = append(onGroup, protocol.CountedTag)
	}
	if len(onGroup) > len(onHost) {
		return onGroup
	}
	return onHost
}

// newSecondWatcher adds the one that sees a roll to its end, if that takes longer than the first can wait.
func (p *pool) newSecondWatcher(watch protocol.Watch) awscdk.CfnResource {
	watch.Lasting = nil
	properties := protocol.Watcher{Watch: watch, AfterGroup: true}
	return p.provider.NewResource(p.scope, "Rolled", protocol.GroupType, properties, problems.LongestTimeout)
}

// guardGroup has Launch look for the group before any change to it.
func (p *pool) guardGroup() {
	digest := settings.Of(p.group).Token()
	if p.spec.size.scales {
		digest = trackSize(p.version, p.group, p.ref.Key, p.spec.size, digest)
	}
	existing := protocol.Existing{GroupKey: p.ref.Key, Settings: digest}
	launched{launch: p.launch, resource: p.group, ref: *p.group.Ref(), existing: existing}.finishAtSynth()
	bulk.DependOn(p.launch.resource, p.provider.AllowGroups())
}

// runsScripts reports whether the handler logs in to each host, apart from commands.
func (p *pool) runsScripts() bool {
	s := p.spec
	setsUpInterface := s.lasting.floatingEni != nil && !s.image.windows
	hasWork := s.onLaunch != "" || s.onTerminate != "" || len(p.inputs.Files) > 0
	return !s.readiness.Disabled || hasWork || len(p.disks()) > 0 || setsUpInterface
}

// newEvents adds the rules, after all that the first host needs apart from the route and the handover.
func (p *pool) newEvents() *provider.GroupEvents {
	events := p.provider.NewGroupEvents(p.scope, p.ref)
	if p.spec.onTerminate != "" || len(p.lasting.disks) > 0 {
		p.provider.ForwardWarnings(events)
	}
	needs := append(p.beforeBoot(), p.provider.AllowGroups(), p.provider.AllowContinuation())
	needs = append(needs, awsssm.NewCfnParameter(p.scope, jsii.String("LastFailure"), &awsssm.CfnParameterProps{
		Name:        jsii.String(p.ref.FailureParameter()),
		Description: jsii.String("Why readyhost last abandoned a host of this group"),
		Type:        jsii.String("String"),
		Value:       jsii.String("none"),
		Tags:        &map[string]*string{protocol.StackTag: jsii.String(p.provider.StackID())},
	}))
	if p.balancer != nil {
		needs = append(needs, p.balancer.open...)
	}
	if p.spec.replaceUnreadyAfter > 0 {
		needs = append(needs, p.provider.AllowHealing())
	}
	bulk.DependOn(events.Tick, needs...)
	return events
}

// config describes the group to the handler. Its target groups follow as they are added.
func (p *pool) config(host protocol.Host) protocol.Group {
	s := p.spec
	check := p.launch.readyCheck()
	if check != nil {
		check.Secrets = p.inputs.SecretEnv
	}
	return protocol.Group{
		Watch: protocol.Watch{
			Ref:           p.ref,
			OnDemandCount: s.size.onDemandBase(),
			FallbackAfter: protocol.Seconds(s.fallbackAfter.Seconds()),
			Timeout:       protocol.Seconds(s.readiness.Timeout.Seconds()),
		},
		Host:           host,
		Ready:          check,
		OnLaunch:       text.Protect(s.onLaunch),
		OnTerminate:    text.Protect(s.onTerminate),
		ScriptInputs:   p.inputs.ScriptInputs,
		Strict:         *p.launch.attribute(protocol.AttrStrict),
		Image:          new(p.launch.templateImage()),
		GroupLogicalID: *p.group.LogicalId(),

		ReplaceUnreadyAfter: protocol.Seconds(s.replaceUnreadyAfter.Seconds()),
	}
}

// readiness is what the watcher runs on the hosts in service when it has changed. With Readiness.Disabled it only logs
// in, and only if a new host's scripts need that.
func (p *pool) readiness(config protocol.Group) *protocol.GroupReadiness {
	readiness := &protocol.GroupReadiness{Disabled: !p.runsScripts()}
	if config.Ready != nil {
		readiness.Ready = *config.Ready
	}
	readiness.Host = config.Host
	readiness.Timeout = config.Timeout
	return readiness
}

func (p *pool) newGroup() awsautoscaling.CfnAutoScalingGroup {
	s := p.spec
	// A new host can start beside the old one, unless it needs what the old one holds.
	spare := s.lasting.isEmpty()

	props := p.launch.groupProps()
	writeSize(props, s.size, spare)
	props.CapacityRebalance = s.size.usesSpot() && spare
	props.LifecycleHookSpecificationList = p.hooks()
	props.HealthCheckType = jsii.String("EC2") // The load balancer's checks would have a host killed for rebooting.
	props.HealthCheckGracePeriod = jsii.Number(int(s.healthCheckGrace.Seconds()))
	group := awsautoscaling.NewCfnAutoScalingGroup(p.scope, jsii.String("Group"), props)

	nag.Acknowledge(group,
		nag.Rule("AS3", "A hook reports every launch to the handler, and EventBridge has all of the group's events."),
		nag.Unreadable("EC26", "Every volume is encrypted, in the launch template of a mixed instances policy."))
	tags := group.Tags()
	for _, each := range []*awscdk.CfnTag{
		nameTag(stacks.Path(p.scope)),
		tag(protocol.StackTag, p.provider.StackID()),
		tag(protocol.GroupTag, p.ref.Key),
	} {
		tags.SetTag(each.Key, each.Value, nil, jsii.Bool(true))
	}
	group.CfnOptions().SetUpdatePolicy(updatePolicy(s.size, spare, p.version))
	return group
}

// hooks returns the lifecycle hooks. They are inline, because a hook that is a resource of its own would come after the
// first hosts.
func (p *pool) hooks() []any {
	hooks := []any{hook(p.ref.LaunchHook(), "LAUNCHING", "ABANDON", p.spec.readiness.Timeout)}
	if p.spec.onTerminate != "" {
		hooks = append(hooks, hook(p.ref.TerminateHook(), "TERMINATING", "CONTINUE", protocol.TerminateSeconds.Duration()))
	}
	return hooks
}

// hookMargin lets the handler give its own verdict, with a reason, before a hook times out without one.
const hookMargin = 5 * time.Minute

func hook(name, transition, defaultResult string, work time.Duration) any {
	return &awsautoscaling.CfnAutoScalingGroup_LifecycleHookSpecificationProperty{
		LifecycleHookName:   &name,
		LifecycleTransition: jsii.String("autoscaling:EC2_INSTANCE_" + transition),
		DefaultResult:       &defaultResult,
		HeartbeatTimeout:    jsii.Number(int((work + hookMargin).Seconds())),
	}
}
