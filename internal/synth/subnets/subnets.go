// Package subnets chooses subnets and tells what kind they are.
package subnets

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/memo"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// ID returns the id of a subnet.
var ID = memo.Of(func(subnet awsec2.ISubnet) string { return *subnet.SubnetId() })

// Connectivity returns what to depend on for a subnet's way to the internet, which includes a route that is added
// later.
var Connectivity = memo.Of(awsec2.ISubnet.InternetConnectivityEstablished)

// TypeOf returns the kind of subnet, or "" for one that the VPC does not list.
func TypeOf(vpc awsec2.IVpc, subnet awsec2.ISubnet) awsec2.SubnetType {
	id := ID(subnet)
	has := func(list *[]awsec2.ISubnet) bool {
		return slices.ContainsFunc(*list, func(other awsec2.ISubnet) bool { return other == subnet || ID(other) == id })
	}
	switch {
	case has(vpc.PrivateSubnets()):
		return awsec2.SubnetType_PRIVATE_WITH_EGRESS
	case has(vpc.PublicSubnets()):
		return awsec2.SubnetType_PUBLIC
	case has(vpc.IsolatedSubnets()):
		return awsec2.SubnetType_PRIVATE_ISOLATED
	}
	return ""
}

func innermostType(vpc awsec2.IVpc) awsec2.SubnetType {
	switch {
	case len(*vpc.PrivateSubnets()) > 0:
		return awsec2.SubnetType_PRIVATE_WITH_EGRESS
	case len(*vpc.IsolatedSubnets()) > 0:
		return awsec2.SubnetType_PRIVATE_ISOLATED
	}
	return awsec2.SubnetType_PUBLIC
}

// Listed reports whether the VPC knows any of its subnets. An imported one may not.
func Listed(vpc awsec2.IVpc) bool { return len(listed(vpc)) > 0 }

// listed returns the VPC's subnets, the innermost first.
func listed(vpc awsec2.IVpc) []awsec2.ISubnet {
	return slices.Concat(*vpc.PrivateSubnets(), *vpc.IsolatedSubnets(), *vpc.PublicSubnets())
}

// Selected is the result of a selection.
type Selected struct {
	Subnets []awsec2.ISubnet
	// PendingLookup is set while CDK has yet to look up the VPC, or something that the selection goes by.
	PendingLookup bool
}

// Select applies a selection, or returns the reason why it selects nothing.
func Select(vpc awsec2.IVpc, selection *awsec2.SubnetSelection) (chosen Selected, refusal string) {
	named := selection.Subnets
	if named != nil && slices.Contains(*named, nil) {
		return chosen, fmt.Sprintf("Subnets[%d] is nil", slices.Index(*named, nil))
	}
	refusal = problems.Try(func() {
		selected := vpc.SelectSubnets(selection)
		chosen.Subnets = *selected.Subnets
		chosen.PendingLookup = selected.IsPendingLookup != nil && *selected.IsPendingLookup
	})
	onlyNamed := named != nil && *selection == awsec2.SubnetSelection{Subnets: named}
	switch {
	case refusal != "" && onlyNamed:
		// From Go, SelectSubnets reads every subnet's zone, and so fails on one that was imported by its id alone.
		return Selected{Subnets: *named}, ""
	case len(chosen.Subnets) > 0 || chosen.PendingLookup:
		return chosen, refusal
	case !Listed(vpc):
		return chosen, "it lists no subnets"
	case text.IsPending(refusal) || awaitsLookup(vpc, selection):
		return Selected{PendingLookup: true}, ""
	}
	return chosen, cmp.Or(refusal, "no subnet matches")
}

// awaitsLookup reports whether a selection that matches nothing may match once CDK has made its look-ups.
func awaitsLookup(vpc awsec2.IVpc, selection *awsec2.SubnetSelection) bool {
	encoded, _ := json.Marshal(selection.AvailabilityZones) // Strings always encode.
	filters := selection.AvailabilityZones != nil || selection.SubnetFilters != nil
	return text.IsPending(string(encoded)) || filters && ZonesArePending(vpc)
}

// Innermost selects one subnet in each zone: a private one, else an isolated one, else a public one. It is for Lambda
// and for endpoints, which belong in the region itself, so it leaves Local Zones out if there is any other.
func Innermost(vpc awsec2.IVpc) *awsec2.SubnetSelection {
	selection := &awsec2.SubnetSelection{SubnetType: innermostType(vpc), OnePerAz: jsii.Bool(true)}
	if !slices.ContainsFunc(*vpc.AvailabilityZones(), func(zone *string) bool { return localZone.MatchString(*zone) }) {
		return selection
	}
	for _, subnet := range listed(vpc) {
		if borderGroupOf(subnet) != "" {
			continue
		}
		if selection.AvailabilityZones == nil {
			selection.SubnetType = TypeOf(vpc, subnet)
			selection.AvailabilityZones = &[]*string{}
		}
		*selection.AvailabilityZones = append(*selection.AvailabilityZones, jsii.String(zoneOf(subnet)))
	}
	return selection
}

// ForHost returns the subnets that a host may go in, or none if it added a problem.
func ForHost(vpc awsec2.IVpc, given *awsec2.SubnetSelection, public bool, list *problems.List) Selected {
	if given != nil {
		return forHost(vpc, *given, public, list)
	}
	found := byDefault(question{vpc, public})
	*list = append(*list, found.problems...)
	found.chosen.Subnets = slices.Clone(found.chosen.Subnets)
	return found.chosen
}

type question struct {
	vpc    awsec2.IVpc
	public bool
}

type answer struct {
	chosen   Selected
	problems problems.List
}

// byDefault remembers the default subnets, which most hosts of a VPC share.
var byDefault = memo.Of(func(q question) (a answer) {
	a.chosen = forHost(q.vpc, awsec2.SubnetSelection{}, q.public, &a.problems)
	return a
})

func forHost(vpc awsec2.IVpc, selection awsec2.SubnetSelection, public bool, list *problems.List) Selected {
	if selection.SubnetType == "" && selection.SubnetGroupName == nil && selection.Subnets == nil {
		selection.SubnetType = awsec2.SubnetType_PUBLIC
		if !public {
			selection.SubnetType = innermostType(vpc)
		}
	}
	chosen, refusal := Select(vpc, &selection)
	if refusal != "" {
		list.Addf("Subnets (with Public %t) selects nothing in the VPC: %s. Select subnets that it has.", public, refusal)
		return Selected{}
	}
	if chosen.PendingLookup {
		if len(chosen.Subnets) == 0 {
			chosen.Subnets = *vpc.SelectSubnets(Innermost(vpc)).Subnets
		}
		return chosen
	}
	for _, subnet := range chosen.Subnets {
		kind := selection.SubnetType
		if kind == "" {
			kind = TypeOf(vpc, subnet)
		}
		switch {
		case !CheckID("Vpc", subnet, list):
			return Selected{}
		case public && kind != "" && kind != awsec2.SubnetType_PUBLIC:
			list.Addf("Subnets selects %s, which is not public, but Public or EipAllocationId is set. "+
				"Select public subnets, or unset those.", *stacks.Node(subnet).Id())
			return Selected{}
		case !public && kind == awsec2.SubnetType_PUBLIC:
			list.Addf("Subnets selects %s, which is public, but Public is false. Set Public, or select a private subnet.",
				*stacks.Node(subnet).Id())
			return Selected{}
		}
	}
	return chosen
}
