package stacks

import "github.com/aws/constructs-go/constructs/v10"

// gathered holds the needs of each construct while Gather runs, and is otherwise nil.
var gathered map[constructs.IConstruct][]constructs.IDependable

// DependOn makes a construct wait for needs, which may be empty.
func DependOn(construct constructs.IConstruct, needs ...constructs.IDependable) {
	switch {
	case len(needs) == 0:
	case gathered != nil:
		gathered[construct] = append(gathered[construct], needs...)
	default:
		Node(construct).AddDependency(needs...)
	}
}

// Gather runs build, and then adds all that it asked of DependOn, in one round trip to Node for each construct. So
// build must not read dependencies, and must not call Gather.
func Gather(build func()) {
	all := map[constructs.IConstruct][]constructs.IDependable{}
	gathered = all
	defer func() {
		gathered = nil
		for construct, needs := range all {
			DependOn(construct, needs...)
		}
	}()
	build()
}
