package provider

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// Ledger lists the persistent volumes of a stack and of the stacks nested in it. Its resource is in the outermost
// stack, which sees a host move between them. Stacks with no persistent volume get no resource.
type Ledger struct {
	root     awscdk.Stack
	resource awscdk.CfnResource
	entries  []protocol.LedgerEntry
	// waiting holds the constructs that are to depend on the resource once there is one.
	waiting []constructs.IConstruct
}

var ledgers = map[stacks.Deployment]*Ledger{}

// LedgerOf returns the ledger that covers scope's stack.
func LedgerOf(scope constructs.IConstruct) *Ledger {
	key := stacks.DeploymentOf(scope)
	if ledgers[key] == nil {
		ledgers[key] = &Ledger{root: stacks.Root(stacks.Of(scope))}
	}
	return ledgers[key]
}

// Precede makes all of a host or group wait for the ledger. One with no volume waits too: it may just have lost one.
func (l *Ledger) Precede(construct constructs.IConstruct) {
	if l.resource == nil {
		l.waiting = append(l.waiting, construct)
		return
	}
	bulk.DependOn(construct, l.resource)
}

// AdopterOf returns the path of the entry that has adopted a volume, or "". It cannot tell for a token.
func (l *Ledger) AdopterOf(volumeID string) string {
	for _, entry := range l.entries {
		if entry.VolumeID == volumeID {
			return entry.Path
		}
	}
	return ""
}

// Add lists a volume. The resource is nil for an adopted one.
func (l *Ledger) Add(entry protocol.LedgerEntry, resource awscdk.CfnResource) {
	if l.resource == nil {
		l.addResource()
	}
	if resource != nil {
		entry.LogicalID = nestedLogicalID(resource)
	}
	entry.SnapshotID = withoutToken(entry.SnapshotID)
	entry.VolumeID = withoutToken(entry.VolumeID)
	l.entries = append(l.entries, entry)
	slices.SortFunc(l.entries, func(a, b protocol.LedgerEntry) int { return strings.Compare(a.Path, b.Path) })
	l.resource.AddPropertyOverride(jsii.String("Volumes"), ToFields(protocol.Ledger{Volumes: l.entries})["Volumes"])
}

func (l *Ledger) addResource() {
	p := Of(l.root)
	l.resource = p.NewResource(p, "Ledger", protocol.LedgerType, struct{}{}, protocol.LedgerWait)
	bulk.DependOn(l.resource, p.allow("LedgerReads", func() []Statement {
		// CloudFormation begins a nested stack's name with its parent's.
		nested := ownArn("cloudformation", "stack/"+awsStackName()+"-*")
		return []Statement{
			{Actions: []string{"cloudformation:ListStackResources"}, Resources: append(nested, p.stackID)},
			{Actions: []string{"ec2:DescribeVolumes"}},
		}
	}))
	for _, construct := range l.waiting {
		l.Precede(construct)
	}
	l.waiting = nil
}

// nestedLogicalID is resolved at the end of synth, so it follows a logical id that the user overrides.
func nestedLogicalID(resource awscdk.CfnResource) string {
	holder := stacks.Of(resource).NestedStackResource()
	if holder == nil {
		return *resource.LogicalId()
	}
	return nestedLogicalID(holder) + "/" + *resource.LogicalId()
}

func withoutToken(id string) string {
	if text.HasToken(id) {
		return protocol.UnknownID
	}
	return id
}
