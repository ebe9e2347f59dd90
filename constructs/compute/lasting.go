package compute

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/claims"
	"github.com/readyhost/readyhost/internal/synth/enis"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/quotas"
	"github.com/readyhost/readyhost/internal/synth/settings"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/subnets"
)

// lasting is the resources that outlive an instance. A host and a group make them alike. They differ in who hands them
// over to the next instance: CloudFormation's resources for a host, and the handler at each launch for a group.
type lasting struct {
	spec     lastingSpec
	scope    constructs.Construct
	provider *provider.Provider

	kmsKey keySpec

	// ownAddress is the Elastic IP of the instance's own interface. It is zero if there is none.
	ownAddress elasticIP
	// disks holds the persistent volumes.
	disks []protocol.Disk
	// volumePlan fixes their zone, first size and device. It is nil if there are none.
	volumePlan awscdk.CfnResource
}

type elasticIP struct {
	allocationID string
	// ip is nil for one that is known only by its allocation id.
	ip *string
	// resource is set only for one that readyhost has made for the instance.
	resource awsec2.CfnEIP
}

// newLasting makes the lasting resources, and claims those that the user gave.
func newLasting(scope constructs.Construct, p *provider.Provider, s *spec) *lasting {
	l := &lasting{spec: s.lasting, scope: scope, provider: p, kmsKey: s.kmsKey}
	ledger := provider.LedgerOf(scope)
	ledger.Precede(scope)
	if len(l.spec.volumes) > 0 {
		l.addVolumes(s.subnetIDs(), ledger)
	}
	switch {
	case l.spec.allocationID != "":
		claims.Claim(scope, claims.Address(scope, l.spec.allocationID))
		l.ownAddress = elasticIP{allocationID: l.spec.allocationID}
	case l.spec.elasticIP:
		eip := awsec2.NewCfnEIP(scope, jsii.String("Eip"), &awsec2.CfnEIPProps{
			Domain: jsii.String("vpc"), NetworkBorderGroup: subnets.BorderGroup(s.subnets...),
			Tags: &[]*awscdk.CfnTag{tag(protocol.StackTag, p.StackID())},
		})
		quotas.CountElasticIP(scope)
		bulk.DependOn(eip, s.subnets[0].InternetConnectivityEstablished())
		l.ownAddress = elasticIP{allocationID: *eip.AttrAllocationId(), ip: eip.Ref(), resource: eip}
	}
	if l.spec.privateIP != "" && !s.pendingLookup {
		enis.ClaimPrivateIP(scope, l.spec.privateIP, s.subnets[0])
	}
	if l.eni() != nil {
		l.eni().Claim(scope)
	}
	return l
}

func (l *lasting) addVolumes(subnetIDs []string, ledger *provider.Ledger) {
	plan := protocol.VolumePlan{SubnetIDs: subnetIDs}
	for _, volume := range l.spec.volumes {
		plan.Volumes = append(plan.Volumes, protocol.PlannedVolume{
			Name: volume.Name, SizeGiB: volume.SizeGiB, SnapshotID: volume.SnapshotId, VolumeID: volume.VolumeId,
			KmsKey: l.kmsKey.arn,
		})
	}
	if l.kmsKey.key != nil {
		l.provider.AllowHandlerOnKey(l.kmsKey.key)
	}
	l.volumePlan = l.provider.NewResource(l.scope, "VolumePlan", protocol.VolumePlanType, plan, protocol.VolumePlanWait)
	bulk.DependOn(l.volumePlan, l.provider.AllowVolumes())

	for i, volume := range l.spec.volumes {
		key := plan.Volumes[i].Key()
		entry := protocol.LedgerEntry{
			Path:       stacks.Path(l.scope) + "/" + volume.Name,
			SnapshotID: volume.SnapshotId,
			VolumeID:   volume.VolumeId,
			Retain:     volume.Retain,
		}
		id := volume.VolumeId
		if id == "" {
			resource := l.makeVolume(volume, key, entry.Path)
			ledger.Add(entry, resource)
			id = *resource.Ref()
		} else {
			l.adoptVolume(volume, ledger)
			ledger.Add(entry, nil)
		}
		l.disks = append(l.disks, protocol.Disk{
			Device:      *provider.Attribute(l.volumePlan, protocol.AttrDevice+key),
			MountPath:   volume.MountPath,
			VolumeID:    id,
			SizeGiB:     volume.SizeGiB,
			Restored:    !volume.isBlank(),
			Performance: volume.performance(),
			Adopted:     volume.VolumeId != "" && volume.Type != "",
		})
	}
}

// makeVolume makes a plain gp3 volume, which the handler modifies. If CloudFormation did that, a rollback would have to
// modify it again, and would hang on EBS's limit.
func (l *lasting) makeVolume(volume Volume, key, path string) awsec2.CfnVolume {
	resource := awsec2.NewCfnVolume(l.scope, jsii.String("Volume-"+volume.Name), &awsec2.CfnVolumeProps{
		AvailabilityZone: provider.Attribute(l.volumePlan, protocol.AttrZone+key),
		Size:             awscdk.Token_AsNumber(l.volumePlan.GetAtt(jsii.String(protocol.AttrFirstSize+key), "")),
		SnapshotId:       optional(volume.SnapshotId),
		VolumeType:       jsii.String(protocol.DefaultPerformance.Type),
		Encrypted:        true,
		KmsKeyId:         optional(l.kmsKey.arn),
		Tags:             &[]*awscdk.CfnTag{nameTag(path), tag(protocol.StackTag, l.provider.StackID())},
	})
	policy := awscdk.RemovalPolicy_SNAPSHOT
	if volume.Retain {
		policy = awscdk.RemovalPolicy_RETAIN
	}
	resource.ApplyRemovalPolicy(policy, nil)
	return resource
}

// adoptVolume makes no resource for the volume, so CloudFormation has nothing to delete.
func (l *lasting) adoptVolume(volume Volume, ledger *provider.Ledger) {
	adopter := ledger.AdopterOf(volume.VolumeId)
	if adopter != "" {
		var list problems.List
		list.Addf("The volume %q has VolumeId %q, which %s has too, and a volume has one host and one path. Remove one.",
			volume.Name, volume.VolumeId, adopter)
		list.RaiseAt(stacks.Path(l.scope))
	}
	bulk.DependOn(l.volumePlan, l.provider.AllowAdoptedVolume(l.scope, volume.Name, volume.VolumeId))
}

// eni returns the lasting interface, or nil if there is none.
func (l *lasting) eni() *enis.Interface {
	if l.spec.primaryEni != nil {
		return l.spec.primaryEni
	}
	return l.spec.floatingEni
}

// publicAddress returns the Elastic IP that the host is known by: its own, or else its interface's. It is zero for
// none.
func (l *lasting) publicAddress() elasticIP {
	if l.ownAddress.allocationID == "" && l.eni() != nil {
		return elasticIP{allocationID: l.eni().AllocationID, ip: l.eni().PublicIP}
	}
	return l.ownAddress
}

// associateAddress hands the Elastic IP over to a host's instance. CloudFormation deletes an association before it
// makes its replacement, so the address follows the instance.
func (l *lasting) associateAddress(instanceID string, host *settings.Digest) awsec2.CfnEIPAssociation {
	address := l.ownAddress
	if address.resource != nil {
		host.Add(address.resource)
	}
	association := awsec2.NewCfnEIPAssociation(l.scope, jsii.String("EipAssociation"),
		&awsec2.CfnEIPAssociationProps{AllocationId: &address.allocationID})
	// It names the interface because EC2 refuses an instance that has two, as the old one may have in a rollback.
	association.SetNetworkInterfaceId(l.provider.PrimaryInterfaceOf(l.scope, protocol.PrimaryInterface{
		InstanceID: instanceID,
		Association: &protocol.Association{
			LogicalID:    *association.LogicalId(),
			AllocationID: address.allocationID,
			IsOwn:        address.resource != nil,
			Settings:     host.Token(),
		},
	}))
	return association
}

// handover returns what the handler gives each new host of a group, and what it needs before it can. The caller fills
// in Host and Disks.
func (l *lasting) handover() (handover protocol.Lasting, needs []constructs.IDependable) {
	p := l.provider
	address := l.ownAddress
	eni := l.spec.floatingEni
	if address.allocationID != "" {
		handover.AllocationID = address.allocationID
		needs = append(needs, p.AllowInterfaceReads(), p.AllowAssociate())
	}
	if l.spec.allocationID != "" {
		needs = append(needs, p.AllowForeignAddress(l.scope, l.spec.allocationID))
	}
	if eni != nil {
		handover.InterfaceID = eni.ID
		handover.Addresses = eni.Addresses
		needs = append(needs, p.AllowForcedTag())
		needs = append(needs, eni.NeedsToMove(l.scope)...)
	}
	return handover, needs
}
