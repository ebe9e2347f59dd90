package compute

import (
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/readyhost/readyhost/internal/protocol"
)

// This file has the volumes that are launched with an instance.
//
// A group's launch template describes them as they are declared. But CloudFormation replaces a host's instance for any
// change of its mappings. So those have the sizes that Launch remembers and are plain gp3, and the handler modifies the
// volumes from there.

// rootVolumeInput is the first of the mappings.
func (l *launch) rootVolumeInput() launchInput {
	root := Volume{SizeGiB: l.spec.rootVolumeGiB}
	device := func() string { return *l.attribute(protocol.AttrRootDeviceName) }
	return launchInput{
		prop: "RootVolumeGiB", effect: updates, value: fmt.Sprint(root.SizeGiB), digestKey: ownField,
		toLaunch: func(p *protocol.Launch) { p.RootVolumeGiB = root.SizeGiB },
		toInstance: func(p *instanceProps) {
			p.BlockDeviceMappings = []any{mapping(device(), l.hostEbs(protocol.RootVolume, root))}
		},
		toGroupTemplate: func(d *templateData) { d.BlockDeviceMappings = []any{mapping(device(), l.groupEbs(root))} },
	}
}

// volumesInput is the other mappings. A size is in the digest, where Launch knows that it replaces no single host.
func (l *launch) volumesInput() launchInput {
	volumes := l.spec.disks.volumes
	afterRoot := func(root any, describe func(device string, volume Volume) ebs) []any {
		mappings := root.([]any)
		for i, volume := range volumes {
			device := launchDevice(i)
			mappings = append(mappings, mapping(protocol.DeviceName(device, l.spec.image.windows), describe(device, volume)))
		}
		return mappings
	}
	return launchInput{
		prop: "Volumes", effect: replaces, value: spellVolumes(volumes), digestKey: protocol.DisksKey,
		// With these, Launch refuses to make a volume persistent, which would not keep its data.
		toLaunch: func(p *protocol.Launch) {
			for _, volume := range volumes {
				p.Transient = append(p.Transient, volume.identifiers()...)
			}
			for _, volume := range l.spec.lasting.volumes {
				if volume.isBlank() {
					p.Blank = append(p.Blank, volume.identifiers()...)
				}
			}
		},
		toInstance: func(p *instanceProps) { p.BlockDeviceMappings = afterRoot(p.BlockDeviceMappings, l.hostEbs) },
		toGroupTemplate: func(d *templateData) {
			describe := func(_ string, volume Volume) ebs { return l.groupEbs(volume) }
			d.BlockDeviceMappings = afterRoot(d.BlockDeviceMappings, describe)
		},
	}
}

// spellVolumes gives a line to each volume. The format is frozen, and protocol.DisksKey describes it.
func spellVolumes(volumes []Volume) string {
	unnamed := 0
	for _, volume := range volumes {
		if volume.Name == "" {
			unnamed++
		}
	}
	var lines []string
	for _, volume := range volumes {
		name := volume.Name
		if name == "" && unnamed > 1 {
			name = volume.MountPath // Nothing else tells them apart.
		}
		lines = append(lines, fmt.Sprintf("%s %d %s", name, volume.SizeGiB, volume.SnapshotId))
	}
	return strings.Join(lines, "\n")
}

// performanceInput is the types and rates in the mappings of a group. A host's are changed by its Storage.
func (l *launch) performanceInput() launchInput {
	var lines []string
	for i, volume := range l.spec.disks.volumes {
		if volume.hasOwnPerformance() {
			p := volume.performance()
			lines = append(lines, fmt.Sprintf("%s %s %d %d", launchDevice(i), p.Type, p.Iops, p.ThroughputMiBs))
		}
	}
	return launchInput{prop: "Volumes", effect: updates, value: strings.Join(lines, "\n"), digestKey: "Performance"}
}

// kmsKeyInput is the key in every mapping. EBS cannot change a volume's key.
func (l *launch) kmsKeyInput() launchInput {
	return launchInput{prop: "KmsKey", effect: replaces, value: l.spec.kmsKey.arn}
}

// growthInput tells a host's Launch whether a later step will grow what it does not replace.
func growthInput(s *hostSpec) launchInput {
	growth := protocol.GrowsInPlace
	if s.readiness.Disabled && len(s.disks.list()) == 0 && len(s.lasting.volumes) == 0 {
		growth = protocol.CannotGrow
	}
	if s.image.noCloudInit {
		growth = protocol.UnknownLayout
	}
	return launchInput{effect: updates, toLaunch: func(p *protocol.Launch) { p.Growth = growth }}
}

// ebs describes a volume in a mapping. It is a plain map, which serves an instance and a launch template alike.
type ebs = map[string]any

func mapping(device string, volume ebs) any {
	return map[string]any{"deviceName": device, "ebs": volume}
}

func (l *launch) plainEbs(volume Volume) ebs {
	described := ebs{"volumeType": protocol.DefaultPerformance.Type, "encrypted": true, "deleteOnTermination": true}
	setIfAny(described, "volumeSize", volume.SizeGiB)
	setIfAny(described, "snapshotId", volume.SnapshotId)
	setIfAny(described, "kmsKeyId", l.spec.kmsKey.arn)
	return described
}

// hostEbs takes protocol.RootVolume or a launchDevice.
func (l *launch) hostEbs(device string, volume Volume) ebs {
	described := l.plainEbs(volume)
	if volume.SizeGiB != 0 {
		described["volumeSize"] = *awscdk.Token_AsNumber(l.attribute(protocol.AttrLaunchedGiB + device))
	}
	return described
}

func (l *launch) groupEbs(volume Volume) ebs {
	described := l.plainEbs(volume)
	if volume.hasOwnPerformance() {
		p := volume.performance()
		described["volumeType"] = p.Type
		setIfAny(described, "iops", p.Iops)
		setIfAny(described, "throughput", p.ThroughputMiBs)
	}
	return described
}

func setIfAny[Value comparable](described ebs, name string, value Value) {
	var unset Value
	if value != unset {
		described[name] = value
	}
}

// rootGrowth is the size of a host's root volume, for the step that grows it.
func (l *launch) rootGrowth() *protocol.Growth {
	return &protocol.Growth{
		Device:      *l.attribute(protocol.AttrRootDeviceName),
		SizeGiB:     l.spec.rootVolumeGiB,
		LaunchedGiB: *l.attribute(protocol.AttrLaunchedGiB + protocol.RootVolume),
	}
}

// volumeGrowth is like rootGrowth, for the other mappings that have a size.
func (l *launch) volumeGrowth() (all []protocol.Growth) {
	for i, volume := range l.spec.disks.volumes {
		if volume.SizeGiB != 0 {
			device := launchDevice(i)
			launched := *l.attribute(protocol.AttrLaunchedGiB + device)
			all = append(all, protocol.Growth{Device: device, SizeGiB: volume.SizeGiB, LaunchedGiB: launched})
		}
	}
	return all
}
