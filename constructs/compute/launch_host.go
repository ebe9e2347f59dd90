package compute

import (
	"slices"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/settings"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// newHostLaunch adds a host's Launch and launch template.
func newHostLaunch(b *base, s *hostSpec) *launch {
	l := &launch{base: b}
	l.inputs = append(l.sharedInputs(),
		instanceTypeInput(s),
		l.elasticIPInput(),
		instanceStoreInput(s),
		growthInput(s),
		l.hostTagsInput(),
	)
	if s.lasting.primaryEni != nil {
		l.inputs = append(l.inputs, primaryEniInputs(s)...)
	} else {
		l.inputs = append(l.inputs, l.ownInterfaceInputs(s)...)
	}
	l.addResource(replaces)
	l.addTemplate(func(input launchInput) func(*templateData) { return input.toHostTemplate })
	return l
}

// instanceProps returns the properties of a host's instance.
func (l *launch) instanceProps() *instanceProps {
	props := &instanceProps{LaunchTemplate: &awsec2.CfnInstance_LaunchTemplateSpecificationProperty{
		LaunchTemplateId: &l.templateID, Version: jsii.String("1"),
	}}
	for _, input := range l.inputs {
		write(input.toInstance, props)
	}
	return props
}

// instanceTypeInput restarts the host. A type of another architecture needs another AMI, and Launch then replaces it.
func instanceTypeInput(s *hostSpec) launchInput {
	return launchInput{
		prop: "InstanceType", effect: restarts, value: s.instanceType,
		toLaunch: func(p *protocol.Launch) {
			p.InstanceType = s.instanceType
			if s.disks.instanceStorePath != "" {
				p.LocalDiskTypes = []string{s.instanceType}
			}
		},
		toInstance: func(p *instanceProps) { p.InstanceType = &s.instanceType },
	}
}

// elasticIPInput writes nothing, because the address is associated after the launch.
func (l *launch) elasticIPInput() launchInput {
	return launchInput{prop: "EipAllocationId", effect: restarts, value: l.lasting.publicAddress().allocationID}
}

// instanceStoreInput is set only on Windows, where nothing but user data can rebuild the store after a stop.
func instanceStoreInput(s *hostSpec) launchInput {
	input := launchInput{prop: "InstanceStorePath", effect: replaces, digestKey: protocol.DisksKey}
	if s.image.windows && s.disks.instanceStorePath != "" {
		input.value = protocol.InstanceStore
	}
	return input
}

// hostTagsInput is the library's tags. CDK's aspects add the user's to them.
func (l *launch) hostTagsInput() launchInput {
	return launchInput{
		effect: updates,
		toInstance: func(p *instanceProps) {
			p.PropagateTagsToVolumeOnCreation = true
			p.Tags = &[]*awscdk.CfnTag{
				nameTag(stacks.Path(l.scope)),
				tag(protocol.HostTag, *l.templateName),
				tag(protocol.StackTag, l.provider.StackID()),
			}
		},
	}
}

// primaryEniInputs is the network of a host that boots onto a lasting interface.
func primaryEniInputs(s *hostSpec) []launchInput {
	id := s.lasting.primaryEni.ID
	return []launchInput{
		{prop: "PrimaryEni", effect: replaces, value: s.subnetIDs()[0], digestKey: "SubnetId"},
		{
			prop: "PrimaryEni", effect: replaces, value: id, digestKey: "InterfaceId",
			toLaunch: func(p *protocol.Launch) {
				p.Exclusive = &protocol.Exclusive{InterfaceID: id, Terminate: s.terminateBeforeReplace}
			},
			toInstance: func(p *instanceProps) {
				p.NetworkInterfaces = []any{&awsec2.CfnInstance_NetworkInterfaceProperty{
					DeviceIndex: jsii.String("0"), NetworkInterfaceId: &id,
				}}
			},
		},
	}
}

// ownInterfaceInputs is the network of a host whose interface is launched with it.
func (l *launch) ownInterfaceInputs(s *hostSpec) []launchInput {
	subnetID := s.subnetIDs()[0]
	privateIP := s.lasting.privateIP
	return []launchInput{
		{
			prop: "Subnets", effect: replaces, value: subnetID, digestKey: "SubnetId",
			toInstance: func(p *instanceProps) { p.SubnetId = &subnetID },
		},
		{prop: "Public", effect: replaces, value: strconv.FormatBool(s.public)},
		{
			prop: "PrivateIp", effect: replaces, value: privateIP,
			toLaunch: func(p *protocol.Launch) {
				if privateIP != "" {
					p.Exclusive = &protocol.Exclusive{
						PrivateIP: privateIP, SubnetID: subnetID, Terminate: s.terminateBeforeReplace,
					}
				}
			},
			toInstance: func(p *instanceProps) { p.PrivateIpAddress = optional(privateIP) },
		},
		{
			prop: "DisableSourceDestCheck", effect: updates, value: strconv.FormatBool(s.disableSourceDestCheck),
			// It is written either way, since leaving the property out may not turn the check back on.
			toInstance: func(p *instanceProps) { p.SourceDestCheck = !s.disableSourceDestCheck },
		},
		{
			// These are the interface's tags. EC2 refuses them for a launch that creates no interface.
			effect: laterLaunches,
			toHostTemplate: func(d *templateData) {
				d.TagSpecifications = []any{&awsec2.CfnLaunchTemplate_TagSpecificationProperty{
					ResourceType: jsii.String("network-interface"),
					Tags:         &[]*awscdk.CfnTag{tag(protocol.StackTag, l.provider.StackID())},
				}}
			},
			withUserTags: func(tags []settings.Tag) {
				l.template.tagInterface(slices.Insert(tags, 0, settings.Tag{Key: protocol.StackTag, Value: l.provider.StackID()}))
			},
		},
	}
}
