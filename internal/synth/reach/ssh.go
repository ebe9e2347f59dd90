package reach

import (
	"fmt"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/securitygroups"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// sshTransport reaches a host through a bastion, from the internet, or by default through the relay.
type sshTransport struct {
	options SSHOptions
	// printsNoKeys is set if the host's keys never reach its console.
	printsNoKeys bool
	// unverifiable is the problem of a host whose key cannot be learned. It stops synth once anything logs in.
	unverifiable string
	// keysOverSSM is set when the host's keys may be read through the SSM agent.
	keysOverSSM bool
}

func (s sshTransport) User() string       { return s.options.User }
func (s sshTransport) NeedsKeyPair() bool { return s.options.PrivateKey == nil }
func (sshTransport) NeedsSSHServer() bool { return true }
func (s sshTransport) UsesAgent() bool    { return s.keysOverSSM }
func (s sshTransport) sshPort() int       { return s.options.Port }

// NeedsAgent is true if the agent is the only source of host keys.
func (s sshTransport) NeedsAgent() bool {
	return s.printsNoKeys && s.keysOverSSM && !s.options.TrustOnFirstUse
}

func (s sshTransport) describe(t *Target, description *protocol.Target, login *protocol.Login) {
	description.Port = s.options.Port
	// The description holds no tokens, which might refer to the instance. Without keys in it, the command line goes by
	// the fingerprint in the instance's tag.
	if !slices.ContainsFunc(s.options.HostKeys, text.HasToken) {
		description.HostKeys = s.options.HostKeys
	}
	if s.options.PrivateKey != nil {
		login.KeySecret = provider.SecretID(s.options.PrivateKey)
	}
	bastion := Of(s.options.Bastion)
	if bastion == nil {
		return
	}
	description.Bastion = bastion.name()
	if !stacks.Same(bastion.rootStack(), t.rootStack()) {
		description.BastionStack = *bastion.rootStack().StackName()
	}
}

func (s sshTransport) open(t *Target) {
	options := s.options
	site := t.site
	if s.unverifiable != "" {
		stacks.Node(site.Scope).AddValidation(&problems.Validation{Problems: problems.List{s.unverifiable}})
	}
	login := &protocol.SSH{
		User: options.User, Port: options.Port,
		HostKeys: options.HostKeys, TrustOnFirstUse: options.TrustOnFirstUse, KeysOverSSM: s.keysOverSSM,
	}
	if options.PrivateKey != nil {
		login.KeySecret = provider.SecretID(options.PrivateKey)
	} else {
		login.KeyParameter = provider.KeyParameter(site.KeyPair.(awsec2.KeyPair))
	}
	t.route.Host.SSH = login

	port := securitygroups.SSHPort{Host: site.Scope, Vpc: site.Vpc, Group: site.SecurityGroups[0], Number: options.Port}
	bastion := Of(options.Bastion)
	switch {
	case bastion != nil:
		rules := port.AllowFrom(bastion.site.SecurityGroups[0])
		toBastion := bastion.Open()
		t.route.Needs = slices.Concat(rules, bastion.LastStep(), toBastion.Needs)
		login.Bastion = &toBastion.Host
	case options.OpenToInternet:
		t.route.Needs = port.AllowFromAnywhere()
		problems.Warn(site.Scope, "sshOpenToInternet", fmt.Sprintf("OpenToInternet opens port %d to every address, "+
			"on everything in the host's first security group. The relay and SSM need no such rule.", options.Port))
	default:
		refuseDedicatedVpc(site)
		t.relay = t.provider.Relay(site.Vpc, site.Subnets[0])
		t.route.Needs = port.AllowFrom(t.relay.SecurityGroup)
		login.Relay = t.relay.Arn
	}
}

// refuseDedicatedVpc panics for a VPC that the relay cannot join. The tenancy of an imported one is not known.
func refuseDedicatedVpc(site Site) {
	vpc, isOwn := stacks.Node(site.Vpc).DefaultChild().(awsec2.CfnVPC)
	if !isOwn || vpc.InstanceTenancy() == nil || *vpc.InstanceTenancy() != "dedicated" {
		return
	}
	problem := fmt.Sprintf("Vpc %s has dedicated tenancy, so Lambda cannot run the relay for SSH in it. "+
		"Set Transport to remote.Ssm(), or set SshOptions.OpenToInternet or Bastion. "+
		"Or give the VPC the default tenancy, and set Tenancy on its hosts.", stacks.Path(site.Vpc))
	problems.List{problem}.RaiseAt(stacks.Path(site.Scope))
}

func (s sshTransport) grant(t *Target, p *provider.Provider) []constructs.IDependable {
	policies := []constructs.IDependable{p.AllowSSH()}
	if p != t.provider {
		policies = append(policies, p.AllowForeignSSH(t.site.Scope, t.route.Host.InstanceID))
	} else if s.keysOverSSM {
		policies = append(policies, p.AllowSSM())
	}
	if s.options.PrivateKey != nil {
		policies = append(policies, p.AllowSecret(s.options.PrivateKey)...)
	} else {
		policies = append(policies, p.AllowKey(t.site.KeyPair.(awsec2.KeyPair)))
	}
	if t.relay != nil {
		policies = append(policies, p.AllowRelay(t.relay))
	}
	bastion := Of(s.options.Bastion)
	if bastion != nil {
		policies = append(policies, bastion.transport.grant(bastion, p)...)
	}
	return policies
}
