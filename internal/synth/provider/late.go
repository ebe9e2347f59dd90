package provider

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// AfterAspects runs work once during synth, after every aspect and before any template is written. The work may read
// and change the properties of this stack's resources. It may add no construct and no dependency.
//
// One lazy value serves the whole stack, because each costs several round trips to Node. It is an override that comes
// to nothing, so no aspect can read it too early and no template shows it.
func (p *Provider) AfterAspects(work func()) {
	if p.late == nil {
		p.late = &lateWork{}
		holder := stacks.Node(p.logs).DefaultChild().(awscdk.CfnResource)
		holder.AddOverride(jsii.String("AfterAspects"), awscdk.Lazy_UncachedAny(p.late, nil))
	}
	p.late.pending = append(p.late.pending, work)
}

// lateWork is first resolved when CDK searches the resources for references, which it does after the aspects.
type lateWork struct{ pending []func() }

// Produce implements awscdk.IAnyProducer.
func (l *lateWork) Produce(awscdk.IResolveContext) any {
	pending := l.pending
	l.pending = nil
	for _, work := range pending {
		work()
	}
	return nil
}
