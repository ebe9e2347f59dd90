package compute

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"

	"github.com/readyhost/readyhost/internal/synth/enis"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/subnets"
)

// lastingSpec says what outlives an instance and passes to the next: addresses, an interface and persistent volumes.
// Only one instance at a time can have each of them.
type lastingSpec struct {
	// elasticIP is set when the instance's own interface gets an Elastic IP.
	elasticIP bool
	// allocationID is set when that Elastic IP is the user's.
	allocationID string
	// privateIP is a fixed address in the subnet.
	privateIP string
	// primaryEni is the interface that a host boots onto, and floatingEni the one that follows a group's host.
	primaryEni, floatingEni *enis.Interface
	// volumes holds the persistent volumes.
	volumes []Volume
}

// lastingAddress returns the spec of hosts that keep only their public address. Several hosts cannot share one, so they
// get ordinary addresses.
func lastingAddress(at placement, hosts size, allocationID string) lastingSpec {
	return lastingSpec{elasticIP: at.public && hosts.isSingle(), allocationID: allocationID}
}

// isEmpty reports whether nothing outlives an instance.
func (l lastingSpec) isEmpty() bool {
	return !l.elasticIP && !l.isNeededAtLaunch() && l.floatingEni == nil && len(l.volumes) == 0
}

// isNeededAtLaunch reports whether a new instance cannot even be launched while the old one exists.
func (l lastingSpec) isNeededAtLaunch() bool { return l.primaryEni != nil || l.privateIP != "" }

// inOneZone names, for messages, what can follow a host only within one zone.
func (l lastingSpec) inOneZone() (names []string) {
	if l.floatingEni != nil {
		names = append(names, "FloatingEni "+stacks.Path(l.floatingEni.Scope))
	}
	for _, volume := range l.volumes {
		names = append(names, `The Persistent volume "`+volume.Name+`"`)
	}
	return names
}

func (l lastingSpec) checkSize(hosts size, list *problems.List) {
	if hosts.isSingle() {
		return
	}
	if l.allocationID != "" {
		list.Addf("EipAllocationId %q can follow one host, and %s is %d. "+
			"Set %[2]s to 1, or use LoadBalancer.EipAllocationIds.", l.allocationID, hosts.mostProp(), hosts.most())
	}
	for _, name := range l.inOneZone() {
		list.Addf("%s can follow one host, and %s is %d. Set %[2]s to 1, and make a group for each host.",
			name, hosts.mostProp(), hosts.most())
	}
}

// checkZone returns the subnets where a host can have its lasting resources. Their zone is the interface's, or else
// that of the first subnet. Default subnets in other zones are dropped, and those that the user selected are a problem.
func (l lastingSpec) checkZone(at placement, selection *awsec2.SubnetSelection, list *problems.List) []awsec2.ISubnet {
	names := l.inOneZone()
	if len(names) == 0 || len(at.subnets) == 0 || at.pendingLookup {
		return at.subnets
	}
	home := at.subnets[0]
	if l.floatingEni != nil {
		home = l.floatingEni.Subnet
	}
	isElsewhere := func(subnet awsec2.ISubnet) bool { return subnets.InOtherZones(at.vpc, home, subnet) }
	firstElsewhere := slices.IndexFunc(at.subnets, isElsewhere)
	if firstElsewhere < 0 {
		return at.subnets
	}
	inZone := slices.DeleteFunc(slices.Clone(at.subnets), isElsewhere)
	if selection == nil && len(inZone) > 0 {
		return inZone
	}
	list.Addf("%s stays in the zone of %s, and Subnets selects %s in another. "+
		"Select that one zone, as with AvailabilityZones.",
		names[0], *stacks.Node(home).Id(), *stacks.Node(at.subnets[firstElsewhere]).Id())
	return at.subnets
}
