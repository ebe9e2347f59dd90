package compute

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	elb "github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/disks"
	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/enis"
	"github.com/readyhost/readyhost/internal/synth/nag"
	"github.com/readyhost/readyhost/internal/synth/quotas"
	"github.com/readyhost/readyhost/internal/synth/reach"
	"github.com/readyhost/readyhost/internal/synth/settings"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// instance is a host's EC2 instance, with the steps that make it ready.
type instance struct {
	*base

	launch   *launch
	resource awsec2.CfnInstance
	id       string
	target   *reach.Target
	// settings follows the instance, its Elastic IP and its target groups.
	settings *settings.Digest
}

// newInstance adds the instance and its first step, which is complete when it runs at its address.
func newInstance(host reach.Reachable, l *launch) *instance {
	i := &instance{base: l.base, launch: l}
	i.resource = awsec2.NewCfnInstance(i.scope, jsii.String("Instance"), l.instanceProps())
	i.id = *i.resource.Ref()
	stacks.NoteScope(i.resource, i.scope)
	quotas.WatchTags(i.scope, i.resource, i.spec.laterTags)
	nag.Acknowledge(i.resource,
		nag.Rule("EC28",
			"Detailed monitoring is billed, and the checks do not use it. Set Monitoring on the host's default child."),
		nag.Rule("EC29",
			"CloudFormation could neither replace a protected host nor roll it back. Keep data on a persistent volume."))

	i.settings = settings.Of(i.resource)
	existing := protocol.Existing{IsChecked: !i.spec.readiness.Disabled}
	launched{launch: l, resource: i.resource, ref: i.id, existing: existing, settings: i.settings}.finishAtSynth()

	needs := i.beforeBoot()
	primaryEni := i.spec.lasting.primaryEni
	if primaryEni != nil && primaryEni.Complete != nil {
		needs = append(needs, primaryEni.Complete)
	}
	bulk.DependOn(i.resource, needs...)

	i.target = reach.NewHost(host, i.spec.transport, i.site(i.resource), i.id)
	if i.spec.lasting.elasticIP {
		i.target.AddStep(i.lasting.associateAddress(i.id, i.settings))
	} else {
		i.target.AddStep(i.resource)
	}
	return i
}

// openBeforeBoot opens the route, and makes the instance wait for it. The route is then there at boot, and is still
// there for the last OnDelete.
func (i *instance) openBeforeBoot() protocol.Host {
	route := i.target.Open()
	bulk.DependOn(i.resource, route.Needs...)
	return route.Host
}

// addStorage adds the step that gives the instance its volumes while its boot waits, and makes every later change to
// its disks. A host without disks has no such step.
func (i *instance) addStorage() {
	if len(i.disks()) == 0 {
		return
	}
	storage := i.provider.NewResource(i.scope, "Storage", protocol.StorageType, protocol.Storage{
		Host:              i.openBeforeBoot(),
		Disks:             i.disks(),
		InstanceLogicalID: *i.resource.LogicalId(),
		Restarts:          i.launch.valuesThat(restarts),
		Root:              i.launch.rootGrowth(),
		Growth:            i.launch.volumeGrowth(),
	}, protocol.StorageWait)
	bulk.DependOn(storage, i.provider.AllowGrowth())
	if len(i.lasting.disks) > 0 {
		bulk.DependOn(storage, i.provider.AllowVolumeMoves())
	}
	i.target.AddStep(storage)
}

// addReadyCheck adds the step that waits for the host to work, unless readiness is disabled.
func (i *instance) addReadyCheck() {
	check := i.launch.readyCheck()
	timeout := i.spec.readiness.Timeout
	if check == nil {
		return
	}
	check.Host = i.openBeforeBoot()
	check.Timeout = protocol.Seconds(timeout.Seconds())
	check.Restarts = i.launch.valuesThat(restarts)
	check.Disks = disks.AnySize(i.disks())
	// Without a Storage, this step grows the root.
	if len(i.disks()) == 0 {
		check.Root = i.launch.rootGrowth()
	}
	ready := i.provider.NewResource(i.scope, "Ready", protocol.ReadyType, check, timeout)
	bulk.DependOn(ready, i.provider.AllowGrowth())
	i.target.AddStep(ready)
}

// delayTermination makes Launch, which terminates the old host, wait for all that the new one needs.
func (i *instance) delayTermination() {
	bulk.DependOn(i.launch.resource, append(i.beforeBoot(), i.target.RouteSoFar().Needs...)...)
}

// addPrimaryEniSetUp adds the step that has Linux answer on the addresses that a PrimaryEni lists. It is there for a
// single address too, so that the last secondary one is taken off the host.
func (i *instance) addPrimaryEniSetUp() {
	eni := i.spec.lasting.primaryEni
	if eni != nil && len(eni.Addresses) > 0 && i.spec.image.setsUpInterfaces() {
		i.addAttachment(eni, 0)
	}
}

// addAttachment adds the step that attaches an interface, and on Linux sets it up. The step is named after the
// interface, so that a move between hosts is the update of one resource, and a rollback moves it back.
func (i *instance) addAttachment(eni *enis.Interface, deviceIndex int) {
	var route reach.Route
	var setUpOn *protocol.Host
	if i.spec.image.setsUpInterfaces() {
		route = i.target.Open()
		setUpOn = &route.Host
	}
	attachment := eni.Attach(i.provider, i.provider.NameOf("Attachment", eni.Scope), i.id, deviceIndex, setUpOn)
	bulk.DependOn(attachment, route.Needs...)
	i.target.AddStep(attachment)
}

// guardInterfaceSettings has Launch refuse a change that EC2 makes only to an instance with one interface. A PrimaryEni
// owns these settings, and can change them at any time.
func (i *instance) guardInterfaceSettings(disableSourceDestCheck bool) {
	if i.spec.lasting.primaryEni == nil {
		settings := fmt.Sprint(i.identity.securityGroupIDs, disableSourceDestCheck)
		i.launch.resource.AddPropertyOverride(jsii.String("Held"), settings)
	}
}

// privateIP returns the instance's address. A host that may be terminated before its replacement gets it from Launch,
// because a rollback could not read it from a terminated instance.
func (i *instance) privateIP() *string {
	if i.spec.lasting.isNeededAtLaunch() {
		return i.launch.attribute(protocol.AttrPrivateIP)
	}
	return i.resource.AttrPrivateIp()
}

// privateDNSName is like privateIP.
func (i *instance) privateDNSName() *string {
	if i.spec.lasting.isNeededAtLaunch() {
		return i.launch.attribute(protocol.AttrPrivateDNSName)
	}
	return i.resource.AttrPrivateDnsName()
}

// addBalancer puts a load balancer in front of the instance, and returns nil without LoadBalancer. It sends traffic
// once the steps so far are complete, and the old instance keeps the traffic until then.
func (i *instance) addBalancer() *balancer {
	if i.spec.balancer == nil {
		return nil
	}
	var b *balancer
	// The target groups never name the instance itself, which a rollback could not register once it is terminated.
	if i.spec.lasting.isNeededAtLaunch() {
		b = newBalancer(i.base, elb.TargetType_IP)
		b.register(*i.privateIP(), i.target.LastStep())
	} else {
		b = newBalancer(i.base, elb.TargetType_INSTANCE)
		properties := protocol.TargetInstance{InstanceID: i.id, Settings: i.settings.Token()}
		b.register(i.provider.TargetOf(i.scope, properties, i.target.LastStep()), i.target.LastStep())
		b.targetID = i.id // After a rollback the attribute may name another instance.
	}
	bulk.DependOn(i.launch.resource, b.guard)
	for _, targets := range b.targetGroups {
		i.settings.Add(stacks.Node(targets).DefaultChild().(awscdk.CfnResource))
	}
	i.target.DelayCommands(b.open...) // A command may call the host through the load balancer.
	return b
}
