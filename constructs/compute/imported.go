package compute

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsssm"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/constructs/remote"
	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/inputs"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/reach"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// HostAttributes describes an instance for [ImportHost]. No change to them stops or replaces it.
type HostAttributes struct {
	// InstanceId is required, and may be a token such as that of an awsec2.Instance. The instance must be in the stack's
	// account and region. After a change, the new instance is checked and gets every command.
	InstanceId string
	// Role is the instance's role, which gains the SSM agent's permissions until the import is removed. Leave it unset
	// if it has them. An agent that is already running may need a restart to notice them.
	Role awsiam.IRole
	// Windows has scripts run as PowerShell.
	Windows bool
	// User is who "readyhost ssh" and "readyhost connect" log in as. By default they need --user.
	User string
	// Readiness by default waits up to 40 minutes for the SSM agent, and for a boot that is under way to end. How a boot
	// went is not judged, since it may be years old. After a change the host is checked again.
	Readiness remote.Readiness
}

// ImportedHost is an instance that something else made. It is a remote.Target.
type ImportedHost struct {
	constructs.Construct
	handle
}

// ImportHost checks an instance that something else made, and runs commands on it, over SSM. No deploy stops,
// replaces or deletes the instance. It panics with an error that lists every mistake in attributes.
//
// A stack imports 40 hosts at most. One policy names them all, so their checks and commands wait until all of them
// exist, and none of the instances can depend on such a check or command.
func ImportHost(scope constructs.Construct, id string, attributes *HostAttributes) *ImportedHost {
	if attributes == nil {
		attributes = &HostAttributes{}
	}
	inputs.Check(scope, id, attributes)
	provider.RefuseReservedID(scope, id)
	var list problems.List
	spec := checkImported(scope, attributes, &list)
	list.Raise(scope, id)

	h := &ImportedHost{handle: reach.NewHandle()}
	constructs.NewConstruct_Override(h, scope, &id)
	spec.plainText.CheckAtSynth(h)
	p := provider.Of(h)
	p.NoteImport()

	// The command line reads this resource's metadata. CloudFormation resolves that anew only when a property changes.
	marker := awsssm.NewCfnParameter(h, jsii.String("InstanceId"), &awsssm.CfnParameterProps{
		Description: jsii.String("readyhost: an instance that the stack imports"),
		Type:        jsii.String("String"),
		Value:       &attributes.InstanceId,
	})
	var agentNeeds []constructs.IDependable
	if attributes.Role != nil {
		agentNeeds = append(agentNeeds, allowImportedAgent(h, attributes.Role))
	}
	site := reach.Site{Scope: h, Resource: marker, Windows: attributes.Windows}
	target := reach.NewImported(h, site, attributes.InstanceId, attributes.User, agentNeeds...)
	target.AddStep(marker)
	if !spec.readiness.Disabled {
		route := target.Open()
		check := p.NewResource(h, "Ready", protocol.ReadyType, spec.readyCheck(route.Host), spec.readiness.Timeout)
		bulk.DependOn(check, route.Needs...)
		target.AddStep(check)
	}
	return h
}

// RunCommand runs a script once the host is ready, after the commands added before it. It panics with an error that
// lists every mistake in props.
func (h *ImportedHost) RunCommand(id string, props *remote.CommandProps) *remote.Command {
	return remote.NewCommand(h, id, props)
}

// Ready is what to depend on for a working host. Depending on the host itself also waits for its commands.
func (h *ImportedHost) Ready() constructs.IDependable { return reach.Of(h).Ready() }

// allowImportedAgent gives a role the agent's permissions, or warns that it cannot.
//
// They are a policy of their own, which outlasts the last OnDelete: the role's default policy would lose them earlier
// in the same update. Where it can be, the policy is a child of the role. An awsec2.Instance waits for all of those,
// so its agent is not refused at boot.
func allowImportedAgent(host constructs.Construct, role awsiam.IRole) awsiam.Policy {
	p := provider.Of(host)
	id := "ReadyhostAgent"
	owner, canOwn := role.(constructs.Construct)
	if !canOwn || !stacks.Same(role, host) {
		id = p.NameOf("Agent", role)
		owner = p
	}
	policy, exists := stacks.Node(owner).TryFindChild(&id).(awsiam.Policy)
	if !exists {
		policy = awsiam.NewPolicy(owner, &id, &awsiam.PolicyProps{
			// Other stacks may add one to the same role.
			PolicyName: jsii.String(p.UniqueName(role)), Document: provider.Document(agentPermissions),
		})
		p.ExplainWildcards(policy, agentWildcards, agentPermissions)
		role.AttachInlinePolicy(policy)
	}
	// A role that cannot be changed takes the policy without a word, and leaves it unattached.
	resource, exists := stacks.Node(policy).DefaultChild().(awsiam.CfnPolicy)
	if !exists || stacks.Of(host).Resolve(resource.Roles()) == nil {
		warnOfFixedRole(host)
	}
	return policy
}
