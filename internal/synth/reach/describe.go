package reach

import (
	"regexp"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	elb "github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// describe leaves in the template's metadata what the command line cannot learn from EC2.
func (t *Target) describe() {
	description := protocol.Target{
		Name:    t.name(),
		Prefix:  logicalPrefix(t.pathBelow(stacks.Of(t.site.Scope))),
		Windows: t.site.Windows,
	}
	login := protocol.Login{User: t.transport.User()}
	t.transport.describe(t, &description, &login)
	bulk.AddMetadata(t.site.Resource, protocol.TargetKey, provider.ToFields(description))
	bulk.AddMetadata(t.site.Resource, protocol.LoginKey, provider.ToFields(login))
}

// name is what the command line calls the target.
func (t *Target) name() string { return t.pathBelow(t.rootStack()) }

func (t *Target) rootStack() awscdk.Stack { return stacks.Root(stacks.Of(t.site.Scope)) }

func (t *Target) pathBelow(stack awscdk.Stack) string {
	return strings.TrimPrefix(stacks.Path(t.site.Scope), stacks.Path(stack)+"/")
}

// DescribeOutput tells the command line that a secret holds the output of one of the target's commands.
func (t *Target) DescribeOutput(secret awssecretsmanager.Secret, command string) {
	resource := stacks.Node(secret).DefaultChild().(awscdk.CfnResource)
	output := protocol.Output{Target: t.name(), Command: command}
	resource.AddMetadata(jsii.String(protocol.OutputKey), provider.ToFields(output))
}

// DescribeListener gives the command line the DNS name of a load balancer whose listener leads to sshd. A load
// balancer that was imported without its name is left out.
func DescribeListener(transport Transport, listener elb.NetworkListener, port int) {
	if port != transport.sshPort() {
		return
	}
	var name *string
	if problems.Try(func() { name = listener.LoadBalancer().LoadBalancerDnsName() }) == "" {
		stacks.Node(listener).DefaultChild().(awscdk.CfnResource).AddMetadata(jsii.String(protocol.BalancerKey), name)
	}
}

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)

// logicalPrefix is the readable part that CDK gives the logical ids below a path.
func logicalPrefix(path string) string {
	var prefix, previous string
	for id := range strings.SplitSeq(path, "/") {
		if id == "Default" || strings.HasSuffix(previous, id) {
			continue
		}
		previous = id
		if id != "Resource" {
			prefix += notAlphanumeric.ReplaceAllString(id, "")
		}
	}
	return prefix
}
