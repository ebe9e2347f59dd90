package compute

import (
	"slices"
	"sync"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/memo"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/quotas"
	"github.com/readyhost/readyhost/internal/synth/securitygroups"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// identity is who a host is to IAM, to the network and to SSH.
type identity struct {
	// role is nil for an imported instance profile that names none.
	role        awsiam.IRole
	principal   awsiam.IPrincipal
	profileName *string

	securityGroups   []awsec2.ISecurityGroup
	securityGroupIDs []string
	// connections makes its object the first time that it is called.
	connections func() awsec2.Connections

	// keyPair is nil if the host has none.
	keyPair awsec2.IKeyPair
}

// agentPermissions is all that Run Command and Session Manager need. AmazonSSMManagedInstanceCore would also let the
// host read every parameter in the account, the private halves of key pairs among them.
var agentPermissions = provider.Statement{Actions: []string{
	"ec2messages:AcknowledgeMessage", "ec2messages:DeleteMessage", "ec2messages:FailMessage",
	"ec2messages:GetEndpoint", "ec2messages:GetMessages", "ec2messages:SendReply",
	"ssm:ListInstanceAssociations", "ssm:UpdateInstanceInformation",
	"ssmmessages:CreateControlChannel", "ssmmessages:CreateDataChannel",
	"ssmmessages:OpenControlChannel", "ssmmessages:OpenDataChannel",
}}

const agentWildcards = "These only connect the SSM agent, and most of them take no resource."

func newIdentity(scope constructs.Construct, p *provider.Provider, s *spec) *identity {
	id := &identity{keyPair: s.keyPair}
	id.addSecurityGroups(scope, s)
	// Windows encrypts its password to the key pair.
	if id.keyPair == nil && (s.transport.NeedsKeyPair() || s.image.windows) {
		id.keyPair = p.KeyPair()
	}
	id.addRole(scope, p, s)
	return id
}

func (id *identity) addSecurityGroups(scope constructs.Construct, s *spec) {
	id.securityGroups = slices.Clone(s.securityGroups)
	if len(id.securityGroups) == 0 {
		group := securitygroups.NewDefault(scope, s.vpc, s.subnets, "readyhost host")
		id.securityGroups = []awsec2.ISecurityGroup{group}
	}
	if s.lasting.primaryEni == nil {
		quotas.WarnOfSecurityGroups(scope, len(id.securityGroups))
	}
	for _, group := range id.securityGroups {
		id.securityGroupIDs = append(id.securityGroupIDs, *group.SecurityGroupId())
	}
	id.connections = sync.OnceValue(func() awsec2.Connections {
		quotas.WatchRules(id.securityGroups...) // A host that nobody has opened a port of is spared the cost.
		return awsec2.NewConnections(&awsec2.ConnectionsProps{SecurityGroups: &id.securityGroups})
	})
}

func (id *identity) addRole(scope constructs.Construct, p *provider.Provider, s *spec) {
	id.role = s.role
	if s.instanceProfile != nil {
		id.role = s.instanceProfile.Role()
	}
	switch {
	case s.role == nil && s.instanceProfile == nil:
		id.role = newRole(scope, p, s.transport.UsesAgent())
	case s.transport.NeedsAgent():
		id.allowAgent(scope)
	}

	if s.instanceProfile != nil {
		id.profileName = s.instanceProfile.InstanceProfileName()
	} else {
		id.profileName = awsiam.NewCfnInstanceProfile(scope, jsii.String("InstanceProfile"),
			&awsiam.CfnInstanceProfileProps{Roles: &[]any{id.role}}).Ref()
	}

	if id.role != nil {
		id.principal = id.role
	} else {
		id.principal = awsiam.NewUnknownPrincipal(&awsiam.UnknownPrincipalProps{Resource: scope})
	}
}

// Hosts' roles share these, which saves three calls to Node for each. Nothing changes them once they are made.
var (
	servicePrincipal = memo.Of(func(service string) awsiam.IPrincipal { return awsiam.NewServicePrincipal(&service, nil) })
	agentDocument    = memo.Of(func(*provider.Provider) awsiam.PolicyDocument {
		return provider.Document(agentPermissions)
	})
)

func newRole(scope constructs.Construct, p *provider.Provider, usesAgent bool) awsiam.Role {
	props := &awsiam.RoleProps{AssumedBy: servicePrincipal("ec2.amazonaws.com")}
	if !usesAgent {
		return awsiam.NewRole(scope, jsii.String("Role"), props)
	}
	props.InlinePolicies = &map[string]awsiam.PolicyDocument{"SsmAgent": agentDocument(p)}
	role := awsiam.NewRole(scope, jsii.String("Role"), props)
	p.ExplainWildcards(role, agentWildcards, agentPermissions)
	return role
}

// keyName is "" without a key pair.
func (id *identity) keyName() string {
	if id.keyPair == nil {
		return ""
	}
	return *id.keyPair.KeyPairName()
}

// allowAgent adds the agent's permissions to a role of the user's, or warns that it cannot.
func (id *identity) allowAgent(scope constructs.Construct) {
	if id.role != nil {
		id.role.AddToPrincipalPolicy(agentPermissions.ToCDK())
		// A role that cannot be changed reports success too, but gains no policy.
		if slices.ContainsFunc(*stacks.Node(id.role).FindAll(constructs.ConstructOrder_PREORDER), isPolicy) {
			return
		}
	}
	warnOfFixedRole(scope)
}

func warnOfFixedRole(scope constructs.Construct) {
	problems.Warn(scope, "ssmPermissionsUnknown", "readyhost cannot add to the host's role. "+
		"The deploy fails unless it already allows the SSM agent, as AmazonSSMManagedEC2InstanceDefaultPolicy does.")
}

func isPolicy(construct constructs.IConstruct) bool {
	_, ok := construct.(awsiam.Policy)
	return ok
}
