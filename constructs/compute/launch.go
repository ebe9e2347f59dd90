package compute

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/settings"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// effect is what a change to a launch input does to a running ComputeHost. A group never changes a host in place, so it
// rolls for every effect but laterLaunches.
type effect int

const (
	// laterLaunches leaves running hosts alone. Only an instance that is launched later gets the change.
	laterLaunches effect = iota + 1
	// updates changes the instance while it runs.
	updates
	// restarts keeps the instance, but restarts it or changes its address. The host is then checked again.
	restarts
	// replaces launches a new instance.
	replaces
)

type (
	instanceProps = awsec2.CfnInstanceProps
	groupProps    = awsautoscaling.CfnAutoScalingGroupProps
)

// launchInput declares one thing that an instance is launched with. The instance's properties, the launch template and
// the digest are all made from these declarations.
type launchInput struct {
	// prop is the input's name among the props.
	prop   string
	effect effect
	// value is text that changes whenever the input does, and may hold tokens. It is "" for an input that is unset,
	// which is left out of the digest, so that a new option replaces no deployed host.
	value string
	// digestKey is the input's name in the digest. Leave it unset for prop, which tells the handler what the user calls
	// the input. The other keys are frozen, and the values of inputs that share one are joined.
	digestKey string

	// Each of these writes the input to one resource, and may be nil. They also run for an input that is unset.
	toLaunch        func(*protocol.Launch)
	toInstance      func(*instanceProps)
	toHostTemplate  func(*templateData)
	toGroupTemplate func(*templateData)
	toGroup         func(*groupProps)
	// templateOverrides maps paths in the launch template's data to values that CDK's types cannot hold.
	templateOverrides map[string]any
	// withUserTags may add the user's tags to the launch template. It is called at synth, if there are any.
	withUserTags func([]settings.Tag)
}

// ownField is the digestKey of an input that the handler digests from a field of its own, which toLaunch sets.
const ownField = "-"

// launch is a construct's launch inputs, with the Launch resource and the launch template that follow from them.
//
// Launch fixes the AMI, and names the template after a digest of the inputs that need a new instance. A new name
// replaces the template, and that replaces the host or rolls the group. Only a template's first version is launched, so
// a change that keeps the name leaves running hosts alone, and a rollback returns to the very template that they have.
type launch struct {
	*base

	inputs     []launchInput
	resource   awscdk.CfnResource
	template   *launchTemplate
	templateID string
	// templateName is Launch's attribute, which changes with the digest.
	templateName *string
	// templateVersion is the one that a group launches.
	templateVersion string
}

// addResource adds Launch. It digests the inputs that have one of the given effects.
func (l *launch) addResource(digested ...effect) {
	properties := protocol.Launch{
		Strict: true, Fixed: map[string]string{}, EipAllocationID: l.lasting.publicAddress().allocationID,
	}
	for _, input := range l.inputs {
		write(input.toLaunch, &properties)
		if input.value == "" || input.digestKey == ownField || !slices.Contains(digested, input.effect) {
			continue
		}
		key := cmp.Or(input.digestKey, input.prop)
		if properties.Fixed[key] != "" {
			properties.Fixed[key] += "\n"
		}
		properties.Fixed[key] += input.value
	}
	if len(properties.Faults) > 0 {
		problems.Warn(l.scope, "userDataLosesWork", strings.Join(properties.Faults, " ")+
			" A deploy that would launch a host from it is refused, unless Readiness.AllowBootWarnings is set.")
	}
	p := l.provider
	l.resource = p.NewResource(l.scope, "Launch", protocol.LaunchType, properties, properties.Wait())
	provider.FetchAttributes(l.resource, protocol.AttrTemplateName, protocol.AttrImageID, protocol.AttrRecorder,
		protocol.AttrStrict, protocol.AttrRootDeviceName, protocol.AttrLaunchedGiB+protocol.RootVolume)
	l.templateName = l.attribute(protocol.AttrTemplateName)

	needs := []constructs.IDependable{p.AllowLaunch()}
	if l.lasting.volumePlan != nil {
		needs = append(needs, l.lasting.volumePlan) // Its refusals must come before Launch terminates anything.
	}
	if properties.Exclusive != nil {
		needs = append(needs, p.AllowInterfaceReads())
	}
	if properties.Exclusive != nil && properties.Exclusive.Terminate {
		needs = append(needs, p.AllowTerminate(), p.AllowContinuation())
	}
	bulk.DependOn(l.resource, needs...)
}

// addTemplate adds the launch template. It has what the chosen function of each input writes.
func (l *launch) addTemplate(writerOf func(launchInput) func(*templateData)) {
	data := &templateData{}
	for _, input := range l.inputs {
		write(writerOf(input), data)
	}
	template := &launchTemplate{launch: l.resource}
	awsec2.NewCfnLaunchTemplate_Override(template, l.scope, jsii.String("LaunchTemplate"), &awsec2.CfnLaunchTemplateProps{
		LaunchTemplateName: l.templateName,
		LaunchTemplateData: data,
	})
	for _, input := range l.inputs {
		for path, value := range input.templateOverrides {
			template.addOwnOverride(path, value)
		}
	}
	l.template = template
	l.templateID = *template.Ref()
	stacks.NoteScope(template, l.scope)
}

func write[Properties any](writer func(*Properties), to *Properties) {
	if writer != nil {
		writer(to)
	}
}

// valuesThat lists the values of the inputs that are set and have this effect.
func (l *launch) valuesThat(have effect) (values []string) {
	for _, input := range l.inputs {
		if input.effect == have && input.value != "" {
			values = append(values, input.value)
		}
	}
	return values
}

// readyCheck returns the check's properties, or nil if it is disabled. The caller fills in Host and Timeout.
func (l *launch) readyCheck() *protocol.Ready {
	check := l.spec.readyCheck()
	if check != nil {
		check.Strict = *l.attribute(protocol.AttrStrict)
	}
	return check
}

func (l *launch) attribute(name string) *string { return provider.Attribute(l.resource, name) }

// publicIP returns the Elastic IP's address, or nil if there is none. For one given by allocation id, Launch looks it
// up at deploy.
func (l *launch) publicIP() *string {
	address := l.lasting.publicAddress()
	if address.ip != nil || address.allocationID == "" {
		return address.ip
	}
	return l.attribute(protocol.AttrPublicIP)
}

// publicDNSName returns the Elastic IP's name, or nil if there is none.
func (l *launch) publicDNSName() *string {
	if l.lasting.publicAddress().allocationID == "" {
		return nil
	}
	return l.attribute(protocol.AttrPublicDNSName)
}
