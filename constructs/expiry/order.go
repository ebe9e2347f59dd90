package expiry

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// scheduleFirst makes the rest of the stack depend on the schedule. Nothing billed then exists without it: not early in
// a create, and not after a rollback or a delete that failed halfway.
//
// It is an aspect of the schedule alone, so that it runs once, when the stack is complete.
type scheduleFirst struct {
	expiry   *Expiry
	stack    awscdk.Stack
	provider *provider.Provider
}

// Visit implements awscdk.IAspect.
func (s *scheduleFirst) Visit(schedule constructs.IConstruct) {
	path := stacks.Path(s.expiry)
	if *s.stack.TerminationProtection() {
		stacks.Node(s.expiry).AddValidation(&problems.Validation{Problems: problems.List{protectedProblem}})
	}
	earlier := []string{path}
	for _, construct := range append(s.provider.Core(), *stacks.Node(s.expiry).Dependencies()...) {
		earlier = append(earlier, stacks.Path(construct))
	}
	waitFor(schedule, s.stack, earlier)
}

// waitFor makes all of scope wait for the schedule, except the constructs at the earlier paths.
func waitFor(schedule, scope constructs.IConstruct, earlier []string) {
	for _, child := range *stacks.Node(scope).Children() {
		node := stacks.Node(child)
		path := *node.Path()
		switch {
		case slices.Contains(earlier, path), deployedApart(child):
		case slices.ContainsFunc(earlier, func(other string) bool { return strings.HasPrefix(other, path+"/") }):
			waitFor(schedule, child, earlier)
		default:
			node.AddDependency(schedule)
		}
	}
}

// deployedApart is true of stages and stacks. A nested stack waits through its resource, which is its sibling.
func deployedApart(construct constructs.IConstruct) bool {
	return *awscdk.Stack_IsStack(construct) || *awscdk.Stage_IsStage(construct)
}
