package remote

import (
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/files"
	"github.com/readyhost/readyhost/internal/synth/inputs"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/reach"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// CommandProps describes a [Command]. Script, OnDelete, Env and Triggers may hold 256 KB together.
type CommandProps struct {
	// Script is required. On Linux it runs as root, under bash unless it has a "#!" line. On Windows it is
	// PowerShell, and runs as SYSTEM. With no "#!" line it stops at its first failed step, and fails the deploy.
	Script string
	// OnDelete runs when the command leaves the stack, if Script has started. It goes on after a failed step. The delete
	// fails if it ends in failure or cannot be run, unless the host is gone or stopped, or the stack has expired.
	OnDelete string
	// Env is the environment of both scripts. Values may hold tokens, such as another command's Stdout, and are
	// visible in the template. A shell script cannot be given a name that the shell sets itself, such as PWD.
	Env map[string]string
	// SecretEnv adds variables whose values are fetched at deploy and appear in no template, log or command history.
	// The script runs again when another command makes its Secret anew. For a new value in any other secret, use
	// Triggers. On Linux no name may be one that the shell keeps, such as UID.
	SecretEnv map[string]awssecretsmanager.ISecret
	// Files maps an absolute path on the host to a local file or folder, 2 GiB together at most. They are in place before
	// Script, and changed content runs it again. Other files in a folder on the host stay. The host needs a route to S3.
	Files map[string]string
	// Timeout covers reaching the host and all attempts. It is 40 minutes by default, and 55 at most.
	Timeout time.Duration
	// Retry repeats a script until it exits 0, also after a reboot.
	Retry bool
	// SecretOutput puts stdout, up to 64 KB, into Secret. Neither stream is then logged or quoted in an error.
	SecretOutput bool
	// Triggers runs the script again when any of them changes.
	Triggers []string
}

// Command is a script that runs on a host during a deploy: once, and again only when its script, environment,
// files, triggers or host change, or another command's secret that it reads. Depend on it to order work across hosts.
type Command struct {
	constructs.Construct

	resource awscdk.CfnResource
	secret   awssecretsmanager.Secret
	// memory is nil while the command has no output.
	memory  awscdk.CfnResource
	onGroup bool
	timeout time.Duration
}

// NewCommand is the RunCommand method of any target. It panics with an error that lists every mistake in props.
func NewCommand(target Target, id string, props *CommandProps) *Command {
	host := reach.Of(target)
	if host == nil {
		panic(errors.New("remote.NewCommand: the target of " + id + " is nil. Create the host first"))
	}
	if props == nil {
		props = &CommandProps{}
	}
	list := inputs.Problems(props)
	if text.HasToken(id) {
		inputs.CheckID(id, &list)
	}
	list.Raise(host.Scope(), commandsID+"/"+id)
	timeout := list.Timeout("Timeout", props.Timeout)
	checkCommand(host, id, props, &list)
	sources := files.Check(props.Files, host.Windows(), &list)
	list.Raise(host.Scope(), commandsID+"/"+id)
	content := sources.Publish(host.Scope(), &list)
	list.Raise(host.Scope(), commandsID+"/"+id)

	c := &Command{onGroup: host.Group() != nil, timeout: timeout}
	constructs.NewConstruct_Override(c, commandsOf(host.Scope()), &id)
	p := host.Provider()
	route := host.Open()
	needs := route.Needs
	properties := commandProperties(props, timeout)
	properties.Host = route.Host
	properties.Group = host.Group()
	secrets, secretNeeds := variablesOf(props).Secret(c)
	properties.SecretEnv = secrets
	properties.Files = content.Files
	needs = slices.Concat(needs, secretNeeds, content.Allow(p))
	if props.SecretOutput {
		c.secret = p.NewOutputSecret(c)
		host.DescribeOutput(c.secret, id)
		properties.OutputSecret = *c.secret.SecretArn()
		needs = append(needs, p.AllowSecretOutput())
	}
	c.resource = p.NewResource(c, "Default", protocol.CommandType, properties, timeout)
	bulk.DependOn(c.resource, needs...)
	host.AddCommand(c.resource)
	content.AwaitRoute(c, c.resource, host.Site())
	if props.SecretOutput {
		c.memory = p.NewMemory(c, c.resource)
	}
	if props.OnDelete != "" {
		awscdk.Aspects_Of(c.resource).Add(&expiryFinder{command: c.resource}, nil)
	}
	plainFields(props).CheckAtSynth(c)
	return c
}

// commandProperties returns the properties that follow from the props alone.
func commandProperties(props *CommandProps, timeout time.Duration) protocol.Command {
	properties := protocol.Command{
		Script:   text.Protect(text.Normalize(props.Script)),
		OnDelete: text.Protect(text.Normalize(props.OnDelete)),
		Timeout:  protocol.Seconds(timeout / time.Second),
		Retry:    props.Retry,
		Env:      variablesOf(props).Plain(),
	}
	for _, trigger := range props.Triggers {
		properties.Triggers = append(properties.Triggers, text.Protect(trigger))
	}
	return properties
}

// commandsID keeps users' ids apart from those of the host's own resources.
const commandsID = "Commands"

func commandsOf(host constructs.Construct) constructs.Construct {
	existing := stacks.Node(host).TryFindChild(jsii.String(commandsID))
	if existing != nil {
		return existing.(constructs.Construct)
	}
	return constructs.NewConstruct(host, jsii.String(commandsID))
}

// Stdout is the script's output, without its final newline. Output too long for CloudFormation's reply (about 3,500
// bytes) fails the deploy, and is never cut. It panics if SecretOutput is set.
func (c *Command) Stdout() *string {
	if c.secret != nil {
		c.refuse("Stdout() would expose the output of a command with SecretOutput true. " +
			"Use Secret(), or unset SecretOutput.")
	}
	stdout := provider.Attribute(c.resource, protocol.AttrStdout)
	if c.memory == nil {
		c.resource.AddPropertyOverride(jsii.String("ReturnStdout"), "true")
		c.memory = provider.Of(c).NewMemory(c, c.resource)
		c.memory.AddMetadata(jsii.String(protocol.StdoutKey), awscdk.Fn_Base64(stdout))
		c.freezeServiceTimeout()
	}
	return stdout
}

// freezeServiceTimeout gives a group's command the value that deployed stacks have. Another would send it an Update,
// which has to run the script again for its output if the hosts that ran it have been replaced.
func (c *Command) freezeServiceTimeout() {
	if c.onGroup {
		c.resource.AddPropertyOverride(jsii.String("ServiceTimeout"), int((c.timeout + protocol.ReplyMargin).Seconds()))
	}
}

// Secret holds the script's whole output. It is empty until the command has run, so a resource that reads it during
// the deploy must depend on the command; SecretEnv does so by itself. It panics unless SecretOutput is set.
func (c *Command) Secret() awssecretsmanager.ISecret {
	if c.secret == nil {
		c.refuse("Secret() was called on a command with SecretOutput false. Set SecretOutput, or use Stdout().")
	}
	return c.secret
}

func (c *Command) refuse(problem string) {
	problems.List{problem}.RaiseAt(stacks.Path(c))
}
