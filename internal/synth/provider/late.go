package provider

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/bulk"
)

// AfterAspects sets the stack's one piece of late work. Each synth runs it several times, after every aspect and before
// any template is written. It may read and change the properties of this stack's resources. It may add no construct and
// no dependency.
//
// The work is an override that comes to nothing, so no aspect can read it too early and no template shows it.
func (p *Provider) AfterAspects(work func()) {
	lazy := awscdk.Lazy_UncachedAny(&lateWork{work}, nil)
	bulk.DefaultChild(p.logs).AddOverride(jsii.String("AfterAspects"), lazy)
}

// lateWork is first resolved when CDK searches the resources for references, which it does after the aspects.
type lateWork struct{ run func() }

// Produce implements awscdk.IAnyProducer.
func (l *lateWork) Produce(awscdk.IResolveContext) any {
	l.run()
	return nil
}
