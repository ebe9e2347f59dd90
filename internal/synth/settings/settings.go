// Package settings lets a custom resource learn that a deploy changes other resources, without referring to them.
package settings

import (
	"cmp"
	"encoding/json"
	"sync"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/memo"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// Digest follows the properties of some resources of one stack, and the tags that CloudFormation adds from the stack.
// It is of the template's text and not of the values in a deploy, so it adds no dependency and closes no cycle.
type Digest struct {
	resources []awscdk.CfnResource
	// value is empty until synth.
	value string
	// Token returns a token for the digest.
	Token func() string
}

// Of returns a digest that follows the resources.
func Of(resources ...awscdk.CfnResource) *Digest {
	d := &Digest{resources: resources}
	d.Token = sync.OnceValue(func() string { return *awscdk.Lazy_String(&producer{d}, nil) })
	return d
}

// Add has the digest follow one more resource.
func (d *Digest) Add(resource awscdk.CfnResource) { d.resources = append(d.resources, resource) }

// Value returns the digest itself, and is for use during synth alone.
func (d *Digest) Value() string {
	if d.value == "" {
		Compute(d)
	}
	return d.value
}

// Compute works out digests of one stack together, which saves round trips to Node. It is for use during synth alone.
func Compute(digests ...*Digest) {
	stack := stacks.Of(digests[0].resources[0])
	var resources []awscdk.CfnResource
	for _, d := range digests {
		resources = append(resources, d.resources...)
	}
	properties := bulk.ResolvedProperties(stack, resources)
	for _, d := range digests {
		count := len(d.resources)
		followed := append([]any{stackTags(stack)}, properties[:count]...)
		properties = properties[count:]
		encoded, _ := json.Marshal(followed) // It has come from JSON.
		d.value = cmp.Or(d.value, protocol.Digest(string(encoded)))
	}
}

// stackTags is first asked at synth, when the answer is final.
var stackTags = memo.Of(func(stack awscdk.Stack) any { return stack.Resolve(stacks.Root(stack).Tags().TagValues()) })

type producer struct{ digest *Digest }

// Produce implements awscdk.IStableStringProducer.
func (p *producer) Produce() *string { return new(p.digest.Value()) }
