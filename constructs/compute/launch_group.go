package compute

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// newGroupLaunch adds a group's Launch and launch template.
func newGroupLaunch(b *base, s *groupSpec, tags *groupTags, forScripts *scriptInputs) *launch {
	l := &launch{base: b}
	l.inputs = append(l.sharedInputs(),
		l.marketInput(s),
		groupSubnetsInput(s),
		l.groupPublicInput(),
		l.mountsInput(),
		groupTagsInput(tags),
		onLaunchInput(s),
	)
	l.inputs = append(l.inputs, forScripts.launchInputs...)
	l.addResource(updates, restarts, replaces)
	l.addTemplate(func(input launchInput) func(*templateData) { return input.toGroupTemplate })
	return l
}

// groupProps returns the properties of an Auto Scaling group that say what it launches.
func (l *launch) groupProps() *groupProps {
	props := &groupProps{}
	for _, input := range l.inputs {
		write(input.toGroup, props)
	}
	return props
}

// marketInput is the mixed instances policy. CloudFormation rolls the hosts for any change to it, so the template must
// be renamed too.
func (l *launch) marketInput(s *groupSpec) launchInput {
	m := s.market
	distribution := m.distribution(s.size)
	overrides := m.overrides()
	spelled, _ := json.Marshal([]any{distribution, overrides}) // Maps of text and whole numbers always encode.
	return launchInput{
		prop: "InstanceTypes", effect: replaces, value: string(spelled), digestKey: "Market",
		toLaunch: func(p *protocol.Launch) {
			if m.requirements != nil {
				p.Architecture = m.requirements.Architecture()
				return
			}
			p.InstanceType = m.instanceTypes[0]
			if m.needsLocalDisks {
				p.LocalDiskTypes = m.instanceTypes
			}
		},
		toGroup: func(p *groupProps) {
			template := map[string]any{"launchTemplateId": l.templateID, "version": l.templateVersion}
			p.MixedInstancesPolicy = map[string]any{
				"instancesDistribution": distribution,
				"launchTemplate":        map[string]any{"launchTemplateSpecification": template, "overrides": overrides},
			}
		},
	}
}

// onLaunchInput rolls the hosts for a changed script, which would otherwise first run when a host has to be replaced.
func onLaunchInput(s *groupSpec) launchInput {
	fingerprint := text.Fingerprint(s.onLaunch)
	return launchInput{
		prop: "OnLaunch", effect: replaces, value: fingerprint, digestKey: ownField,
		toLaunch: func(p *protocol.Launch) { p.OnLaunch = fingerprint },
	}
}

func groupSubnetsInput(s *groupSpec) launchInput {
	ids := s.subnetIDs()
	return launchInput{
		prop: "Subnets", effect: replaces, value: strings.Join(ids, " "),
		toGroup: func(p *groupProps) { p.VpcZoneIdentifier = anyList(ids) },
	}
}

func (l *launch) groupPublicInput() launchInput {
	public := l.spec.public
	elasticIP := l.spec.lasting.elasticIP
	return launchInput{
		prop: "Public", effect: replaces, value: fmt.Sprintf("%t %t", public, elasticIP),
		toGroupTemplate: func(d *templateData) {
			if !public {
				return
			}
			d.NetworkInterfaces = []any{&awsec2.CfnLaunchTemplate_NetworkInterfaceProperty{
				DeviceIndex:         jsii.Number(0),
				Groups:              jsii.Strings(l.identity.securityGroupIDs...),
				DeleteOnTermination: true,
				// A host that starts with no public address can tell when the Elastic IP has come.
				AssociatePublicIpAddress: !elasticIP,
			}}
		},
	}
}

// mountsInput is where all disks are mounted. Every later host boots with the table that is in its launch template, so
// a change needs a new template.
func (l *launch) mountsInput() launchInput {
	return launchInput{prop: "Volumes", effect: replaces, value: l.bootTable(), digestKey: protocol.DisksKey}
}

func groupTagsInput(tags *groupTags) launchInput {
	lazyTags := awscdk.Lazy_Any(tags, nil)
	var specifications []any
	for _, resourceType := range []string{"instance", "volume", "network-interface"} {
		specifications = append(specifications, map[string]any{"ResourceType": resourceType, "Tags": lazyTags})
	}
	return launchInput{
		effect: updates, value: *awscdk.Lazy_String(&groupTagsText{tags}, nil), digestKey: "Tags",
		// The typed property takes no lazy list.
		templateOverrides: map[string]any{"TagSpecifications": specifications},
	}
}
