package compute

import (
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
	"github.com/readyhost/readyhost/internal/synth/userdata"
)

// sharedInputs declares what a host and a group are launched with alike. Only toLaunch runs before Launch exists, so
// the other functions may read its attributes.
func (l *launch) sharedInputs() []launchInput {
	return []launchInput{
		l.imageInput(),
		l.imageRevisionInput(),
		l.userDataInput(),
		l.bootWaitsInput(),
		l.rootVolumeInput(),
		l.volumesInput(),
		l.performanceInput(),
		l.kmsKeyInput(),
		l.keyPairInput(),
		l.tenancyInput(),
		l.instanceProfileInput(),
		l.securityGroupsInput(),
		l.metadataInput(),
		l.optionsInput(),
	}
}

func (l *launch) imageInput() launchInput {
	source := l.spec.image.source
	return launchInput{
		prop: "Image", effect: replaces, value: source.Key, digestKey: ownField,
		toLaunch:        func(p *protocol.Launch) { p.Image = source },
		toInstance:      func(p *instanceProps) { p.ImageId = l.attribute(protocol.AttrImageID) },
		toGroupTemplate: func(d *templateData) { d.ImageId = l.attribute(protocol.AttrImageID) },
	}
}

func (l *launch) imageRevisionInput() launchInput {
	revision := l.spec.imageRevision
	return launchInput{
		prop: "ImageRevision", effect: replaces, value: revision, digestKey: ownField,
		toLaunch: func(p *protocol.Launch) { p.Image.Revision = text.Protect(revision) },
	}
}

// userDataInput is the user's own part. bootWaitsInput writes it to the launch template, along with the waits.
func (l *launch) userDataInput() launchInput {
	encoded, packed := l.spec.userData.Digested()
	if l.spec.image.userData != nil {
		stacks.Node(l.scope).AddValidation(&lateCommands{l})
	}
	return launchInput{
		prop: "UserData", effect: replaces, value: encoded + packed, digestKey: ownField,
		toLaunch: func(p *protocol.Launch) {
			p.UserData = encoded
			p.Packed = packed
			if !l.spec.readiness.AllowBootWarnings {
				p.Faults = l.spec.userData.Faults
			}
		},
	}
}

// bootWaitsInput is the part of the user data that waits for the Elastic IP and the disks, and records the boot.
// A host too has its user data in the launch template: on the instance, a change would only restart it and never run.
func (l *launch) bootWaitsInput() launchInput {
	table := l.bootTable()
	hasAddress := l.spec.lasting.elasticIP
	document := l.spec.userData
	bootPart := func() userdata.Boot {
		if !document.WantsRecorder {
			return userdata.Boot{Disks: table}
		}
		return userdata.Boot{Disks: table, Recorder: *l.attribute(protocol.AttrRecorder)}
	}
	return launchInput{
		prop: "UserData", effect: laterLaunches, value: l.lasting.ownAddress.allocationID + table,
		toLaunch: func(p *protocol.Launch) {
			p.BootBytes = document.BootBytes
			p.WantsRecorder = document.WantsRecorder
		},
		toHostTemplate: func(d *templateData) {
			boot := bootPart()
			if hasAddress {
				boot.Address = *l.publicIP()
			}
			d.UserData = document.Base64(boot)
		},
		toGroupTemplate: func(d *templateData) {
			boot := bootPart()
			if hasAddress {
				boot.Address = userdata.AnyAddress // A group's address may change while its launch template stays.
			}
			d.UserData = document.Base64(boot)
		},
	}
}

func (l *launch) keyPairInput() launchInput {
	name := l.identity.keyName()
	return launchInput{
		prop: "KeyPair", effect: replaces, value: name, digestKey: "KeyName",
		toInstance:      func(p *instanceProps) { p.KeyName = optional(name) },
		toGroupTemplate: func(d *templateData) { d.KeyName = optional(name) },
	}
}

func (l *launch) tenancyInput() launchInput {
	tenancy := l.spec.tenancy
	return launchInput{
		prop: "Tenancy", effect: replaces, value: tenancy,
		toInstance: func(p *instanceProps) { p.Tenancy = optional(tenancy) },
		toGroupTemplate: func(d *templateData) {
			if tenancy != "" {
				d.Placement = &awsec2.CfnLaunchTemplate_PlacementProperty{Tenancy: &tenancy}
			}
		},
	}
}

func (l *launch) instanceProfileInput() launchInput {
	name := l.identity.profileName
	return launchInput{
		prop: "InstanceProfile", effect: updates, value: *name, digestKey: "Profile",
		toInstance: func(p *instanceProps) { p.IamInstanceProfile = name },
		toGroupTemplate: func(d *templateData) {
			d.IamInstanceProfile = &awsec2.CfnLaunchTemplate_IamInstanceProfileProperty{Name: name}
		},
	}
}

// securityGroupsInput is written only where no interface is described. One that is described holds the groups itself.
func (l *launch) securityGroupsInput() launchInput {
	ids := l.identity.securityGroupIDs
	return launchInput{
		prop: "SecurityGroups", effect: updates, value: strings.Join(ids, " "),
		toInstance: func(p *instanceProps) {
			if l.spec.lasting.primaryEni == nil {
				p.SecurityGroupIds = anyList(ids)
			}
		},
		toGroupTemplate: func(d *templateData) {
			if !l.spec.public {
				d.SecurityGroupIds = jsii.Strings(ids...)
			}
		},
	}
}
