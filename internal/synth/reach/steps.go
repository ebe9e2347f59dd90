package reach

import (
	"slices"

	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/synth/bulk"
)

// steps orders what happens to a target during a deploy: first the steps that make it ready, then its commands.
type steps struct {
	// list holds the resources of each step. A step depends on the one before it, and so on all earlier ones.
	list [][]constructs.IDependable
	// handedOut holds what Ready has returned, for later steps to join.
	handedOut []constructs.DependencyGroup
	// beforeCommand is what the next command waits for, beyond the steps.
	beforeCommand []constructs.IDependable
}

// AddStep adds a step after all the others. Its resources are created side by side.
func (s *steps) AddStep(resources ...constructs.IConstruct) {
	var step []constructs.IDependable
	for _, resource := range resources {
		bulk.DependOn(resource, s.LastStep()...)
		step = append(step, resource)
	}
	s.list = append(s.list, step)
	for _, ready := range s.handedOut {
		ready.Add(step...)
	}
}

// LastStep is what to depend on for the steps that have been added so far.
func (s *steps) LastStep() []constructs.IDependable {
	if len(s.list) == 0 {
		return nil
	}
	return slices.Clone(s.list[len(s.list)-1])
}

// Ready is what to depend on for all steps, also those that are added after this call.
func (s *steps) Ready() constructs.IDependable {
	ready := constructs.NewDependencyGroup(s.LastStep()...)
	s.handedOut = append(s.handedOut, ready)
	return ready
}

// DelayCommands makes the commands that are yet to be added wait for needs.
func (s *steps) DelayCommands(needs ...constructs.IDependable) {
	s.beforeCommand = append(s.beforeCommand, needs...)
}

// AddCommand puts a command after the steps and the commands that have been added so far.
func (s *steps) AddCommand(resource constructs.IConstruct) {
	bulk.DependOn(resource, slices.Concat(s.LastStep(), s.beforeCommand)...)
	s.beforeCommand = []constructs.IDependable{resource}
}
