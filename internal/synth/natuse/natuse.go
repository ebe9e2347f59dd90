// Package natuse finds a NatEgress that no VPC has used. A VPC that is to have no NAT gateway drops its provider
// without a call, and a NatEgress has no scope from which to fail the synth. So other constructs do that for it: those
// of ours in such a VPC, and the resources that its addresses come from.
package natuse

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// Offer is a provider that has been handed out for a VPC.
type Offer struct {
	// app is that of the next construct to check. A process may hold several apps, as tests do.
	app constructs.IConstruct
}

// open holds the offers that no VPC has taken.
var open []*Offer

// Make notes that the provider has been handed out. If an allocation id refers to a resource, that resource fails the
// synth unless a VPC takes the offer.
func (o *Offer) Make(allocationIDs []string) {
	if slices.Contains(open, o) {
		return
	}
	open = append(open, o)
	for _, token := range text.Tokens(strings.Join(allocationIDs, " ")) {
		reference, found := awscdk.Tokenization_ReverseCompleteString(&token).(awscdk.Reference)
		if found {
			o.app = stacks.Node(reference.Target()).Root()
			stacks.Node(reference.Target()).AddValidation(&untaken{o})
			return
		}
	}
}

const fix = "Unset VpcProps.NatGateways and give the VPC a PRIVATE_WITH_EGRESS subnet, or remove the NatEgress."

type untaken struct{ offer *Offer }

// Validate implements constructs.IValidation.
func (u *untaken) Validate() *[]*string {
	var list problems.List
	if slices.Contains(open, u.offer) {
		list.Addf("No VPC has used the NatEgress that was given this address, so nothing leaves from it. %s", fix)
	}
	return jsii.Strings(list...)
}

// Take notes that a VPC has called the provider.
func (o *Offer) Take() {
	open = slices.DeleteFunc(open, func(other *Offer) bool { return other == o })
}

// CheckAtSynth fails the synth if a construct's VPC has no NAT gateway, and an offer is still open by then.
func CheckAtSynth(construct constructs.IConstruct, vpc awsec2.IVpc) {
	if len(open) == 0 {
		return
	}
	app := stacks.Node(construct).Root()
	for _, offer := range open {
		if offer.app == nil {
			offer.app = app
		}
	}
	isImported := stacks.Node(vpc).DefaultChild() == nil
	if !isImported && !slices.ContainsFunc(*vpc.PublicSubnets(), hasGateway) {
		stacks.Node(construct).AddValidation(&unused{app: app, vpc: stacks.Path(vpc)})
	}
}

func hasGateway(subnet awsec2.ISubnet) bool {
	return stacks.Node(subnet).TryFindChild(jsii.String("NATGateway")) != nil
}

type unused struct {
	app constructs.IConstruct
	vpc string
}

// Validate implements constructs.IValidation.
func (u *unused) Validate() *[]*string {
	var list problems.List
	if slices.ContainsFunc(open, func(offer *Offer) bool { return offer.app == u.app }) {
		list.Addf("%s has no NAT gateway, and no VPC has used the NatEgress, so nothing leaves from its addresses. "+
			fix, u.vpc)
	}
	return jsii.Strings(list...)
}
