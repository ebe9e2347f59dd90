package compute

import (
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/constructs/network"
	"github.com/readyhost/readyhost/internal/synth/enis"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/subnets"
	"github.com/readyhost/readyhost/internal/synth/userdata"
)

// hostSpec is ComputeHostProps checked. It has exactly one subnet.
type hostSpec struct {
	spec

	instanceType           string
	disableSourceDestCheck bool
	terminateBeforeReplace bool
}

func checkHost(scope constructs.Construct, props *ComputeHostProps, list *problems.List) *hostSpec {
	shared := sharedProps{
		image: props.Image, imageRevision: props.ImageRevision, userData: props.UserData,
		rootVolumeGiB: props.RootVolumeGiB, volumes: props.Volumes, instanceStorePath: props.InstanceStorePath,
		securityGroups: props.SecurityGroups, role: props.Role, instanceProfile: props.InstanceProfile,
		keyPair: props.KeyPair, tenancy: props.Tenancy, kmsKey: props.KmsKey,
		hopLimit: props.MetadataHopLimit, options: props.LaunchTemplateData,
		transport: props.Transport, readiness: props.Readiness, dependsOn: props.DependsOn,
	}
	at, lasting := checkHostNetwork(props, list)
	if lasting.primaryEni != nil {
		shared.securityGroups = lasting.primaryEni.SecurityGroups
	}
	if lasting.elasticIP {
		shared.widestAddress = userdata.WidestAddress
	}
	s := &hostSpec{
		spec:                   shared.check(scope, at, lasting, list),
		instanceType:           props.InstanceType,
		disableSourceDestCheck: props.DisableSourceDestCheck,
		terminateBeforeReplace: props.TerminateBeforeReplace,
	}
	s.checkInstanceType("InstanceType", s.instanceType, list)
	s.options.checkForHost(s.instanceType, list)
	s.checkPrivateIP(scope, list)
	s.checkTerminateBeforeReplace(list)
	s.balancer = checkBalancer(scope, props.LoadBalancer, s.placement, s.lasting.allocationID, list)
	return s
}

// checkHostNetwork returns the host's subnet and addresses. A PrimaryEni decides them all.
func checkHostNetwork(props *ComputeHostProps, list *problems.List) (placement, lastingSpec) {
	if props.PrimaryEni != nil {
		eni := checkPrimaryEni(props, list)
		if props.Vpc == nil {
			list.Addf(vpcIsRequired)
		}
		at := placement{vpc: props.Vpc, subnets: []awsec2.ISubnet{eni.Subnet}, public: eni.AllocationID != ""}
		return at, lastingSpec{primaryEni: eni}
	}
	at := checkPlacement(props.Vpc, props.Subnets, props.Public || props.EipAllocationId != "", list)
	if len(at.subnets) > 1 {
		at.subnets = at.subnets[:1]
	}
	lasting := lastingAddress(at, oneHost, props.EipAllocationId)
	lasting.privateIP = props.PrivateIp
	return at, lasting
}

func checkPrimaryEni(props *ComputeHostProps, list *problems.List) *enis.Interface {
	eni := enis.Of(props.PrimaryEni)
	eni.CheckFree("PrimaryEni", list)
	subnets.CheckID("The VPC of PrimaryEni", eni.Subnet, list)
	exclude := func(set bool, field, owned, eniField string) {
		if set {
			list.Addf("%s cannot be set with PrimaryEni: the interface owns its %s. Set ManagedEniProps.%s.",
				field, owned, eniField)
		}
	}
	allocationID := props.EipAllocationId
	exclude(props.Subnets != nil, "Subnets", "subnet", "Subnet")
	exclude(len(props.SecurityGroups) > 0, "SecurityGroups", "groups", "SecurityGroups")
	exclude(props.PrivateIp != "", "PrivateIp "+strconv.Quote(props.PrivateIp), "addresses", "PrivateIps")
	exclude(props.DisableSourceDestCheck, "DisableSourceDestCheck", "source/destination check", "DisableSourceDestCheck")
	exclude(props.Public, "Public", "addresses", "Public")
	exclude(allocationID != "", "EipAllocationId "+strconv.Quote(allocationID), "addresses", "EipAllocationId")
	if len(eni.SecurityGroups) == 0 {
		list.Addf("PrimaryEni %s was imported without its groups, which are the host's. Set EniAttributes.SecurityGroups.",
			stacks.Path(eni.Scope))
	}
	return eni
}

func (s *hostSpec) checkPrivateIP(scope constructs.Construct, list *problems.List) {
	if s.lasting.privateIP == "" {
		return
	}
	var subnet awsec2.ISubnet
	if len(s.subnets) > 0 && !s.pendingLookup {
		subnet = s.subnets[0]
		enis.CheckPrivateIPIsFree(scope, "PrivateIp", s.lasting.privateIP, subnet, list)
	}
	enis.CheckPrivateIP("PrivateIp", s.lasting.privateIP, subnet, list)
}

func (s *hostSpec) checkTerminateBeforeReplace(list *problems.List) {
	switch {
	case !s.terminateBeforeReplace:
	case !s.lasting.isNeededAtLaunch():
		list.Addf("TerminateBeforeReplace is set without PrimaryEni or PrivateIp, so the new host can come first. Unset it.")
	case s.lasting.elasticIP:
		list.Addf("TerminateBeforeReplace is set with PrivateIp %q and an Elastic IP, which a rollback could not give "+
			"back to a terminated host. Put both addresses on a PrimaryEni.", s.lasting.privateIP)
	}
}

// checkAttachedEni checks an interface that is given to AttachEni.
func (s *hostSpec) checkAttachedEni(given *network.ManagedEni, list *problems.List) {
	if given == nil || given.Construct == nil {
		list.Addf("AttachEni was given a nil interface. Create it first.")
		return
	}
	eni := enis.Of(given)
	eni.CheckFree("The interface", list)
	if subnets.InOtherZones(s.vpc, s.subnets[0], eni.Subnet) {
		list.Addf("The interface %s is in %s, another zone than the host's %s. Put both in one zone.",
			stacks.Path(eni.Scope), *stacks.Node(eni.Subnet).Id(), *stacks.Node(s.subnets[0]).Id())
	}
}
