// Package stacks tells where constructs are in the app, and how their stacks are related. It remembers CDK's answers,
// since a construct never moves.
package stacks

import (
	"cmp"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/synth/memo"
)

var (
	// Node returns the node of a construct.
	Node   = memo.Of(constructs.IConstruct.Node)
	parent = memo.Of(awscdk.Stack.NestedStackParent)
)

var (
	stackOf = memo.Of(awscdk.Stack_Of)
	// scopes maps a construct to its scope, where that has been noted.
	scopes = map[constructs.IConstruct]constructs.IConstruct{}
)

// Of returns the stack of a construct.
func Of(construct constructs.IConstruct) awscdk.Stack {
	return stackOf(cmp.Or(scopes[construct], construct))
}

// paths holds those that have been asked for or noted.
var paths = map[constructs.IConstruct]string{}

// Path returns the path of a construct.
func Path(construct constructs.IConstruct) string {
	if paths[construct] == "" {
		paths[construct] = *Node(construct).Path()
	}
	return paths[construct]
}

// NoteChild is NoteScope, and also saves asking CDK for the construct's path.
func NoteChild(construct, scope constructs.IConstruct, id string) {
	NoteScope(construct, scope)
	// CDK rewrites an id that has a slash or a line break.
	if !strings.ContainsAny(id, "/\n") {
		paths[construct] = Path(scope) + "/" + id
	}
}

// NoteScope saves asking CDK for the stack of a construct that is not a stack itself. Hosts mostly share one scope.
func NoteScope(construct, scope constructs.IConstruct) {
	scopes[construct] = cmp.Or(scopes[scope], scope)
}

// Same reports whether two constructs are in one template. It goes by path, since jsii may give one stack two proxies.
func Same(a, b constructs.IConstruct) bool {
	return Path(Of(a)) == Path(Of(b))
}

// Holds reports whether a construct is in stack, or in a stack nested in it.
func Holds(stack awscdk.Stack, construct constructs.IConstruct) bool {
	for inner := Of(construct); inner != nil; inner = parent(inner) {
		if Same(inner, stack) {
			return true
		}
	}
	return false
}

// Root is the outermost stack around a nested one, and otherwise the stack itself.
func Root(stack awscdk.Stack) awscdk.Stack {
	for parent(stack) != nil {
		stack = parent(stack)
	}
	return stack
}

// Deployment is an outermost stack, which is deployed as one with the stacks nested in it. It has a path where a stack
// would be simpler, since jsii may give one stack two proxies.
type Deployment struct {
	App  constructs.IConstruct
	Path string
}

// DeploymentOf returns the deployment that a construct is part of.
func DeploymentOf(construct constructs.IConstruct) Deployment { return deployment(Root(Of(construct))) }

var deployment = memo.Of(func(root awscdk.Stack) Deployment { return Deployment{Node(root).Root(), Path(root)} })
