package provider

import (
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/nag"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// NewOutputSecret adds the secret that a command writes, as a child of that command.
func (p *Provider) NewOutputSecret(command constructs.Construct) awssecretsmanager.Secret {
	secret := awssecretsmanager.NewSecret(command, jsii.String("Secret"), &awssecretsmanager.SecretProps{
		Description: jsii.String("The output of a readyhost command"), RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
	resource := stacks.Node(secret).DefaultChild().(awssecretsmanager.CfnSecret)
	// The secret stays empty until the command has run. A reader could mistake a random string for the output.
	resource.AddPropertyDeletionOverride(jsii.String("GenerateSecretString"))
	resource.Tags().SetTag(jsii.String(protocol.StackTag), &p.stackID, nil, nil)
	nag.Acknowledge(resource,
		nag.Rule("SMG4", "It holds a command's output, which changes only when the command runs again."))
	p.writers[stacks.Path(secret)] = command
	return secret
}

// AllowSecretOutput lets the handler write the stack's output secrets.
func (p *Provider) AllowSecretOutput() constructs.IDependable {
	return p.allowOnOutputs("SecretOutput",
		"secretsmanager:DescribeSecret", "secretsmanager:PutSecretValue", "secretsmanager:UpdateSecretVersionStage")
}

func (p *Provider) allowOnOutputs(id string, actions ...string) constructs.IDependable {
	return p.allow(id, func() []Statement {
		return []Statement{{
			Actions: actions, Resources: ownArn("secretsmanager", "secret:*"), Conditions: p.taggedByStack("aws:ResourceTag"),
		}}
	})
}

// AllowSecret lets the handler read a secret, and returns what a reader depends on. That includes the command that
// writes the secret, which is empty until then.
func (p *Provider) AllowSecret(secret awssecretsmanager.ISecret) []constructs.IDependable {
	var needs []constructs.IDependable
	owner := Find(secret)
	if owner != nil && owner.writers[stacks.Path(secret)] != nil {
		needs = append(needs, owner.writers[stacks.Path(secret)])
		if owner == p {
			return append(needs, p.allowOnOutputs("SecretInput", "secretsmanager:GetSecretValue"))
		}
	}
	id := p.NameOf("Secret", secret)
	if p.grants[id] == nil {
		inline, packed := p.readSecret(secret)
		p.addGrant(id, inline, packed)
	}
	return append(needs, p.grants[id].policy)
}

// readSecret returns the statements that allow a read, for a policy of its own and for one that many secrets share.
func (p *Provider) readSecret(secret awssecretsmanager.ISecret) (inline, packed []Statement) {
	secretArn := *secret.SecretArn()
	if secret.SecretFullArn() == nil {
		secretArn += "-??????"
	}
	read := []string{"secretsmanager:GetSecretValue"}
	inline = []Statement{{Actions: read, Resources: []string{secretArn}}}
	packed = []Statement{inline[0]}

	_, own := secret.(awssecretsmanager.Secret)
	if own && stacks.Same(secret, p) {
		// A shared policy cannot wait for this secret, whose value may come from a reader of another.
		id := *stacks.Node(secret).DefaultChild().(awscdk.CfnResource).LogicalId()
		packed[0] = Statement{Actions: read, Resources: ownArn("secretsmanager", "secret:*"), LogicalIDs: []string{id}}
	}
	if own && secret.EncryptionKey() == nil {
		return inline, packed
	}

	// No key is named, since an import seldom knows its key and an alias cannot stand in a policy. Secrets Manager
	// decrypts only a secret that its caller may read, so one statement serves all that share a policy.
	decrypt := func(tests map[string]any) Statement {
		tests["kms:ViaService"] = "secretsmanager.*"
		return Statement{Actions: []string{"kms:Decrypt"}, Conditions: map[string]any{"StringLike": tests}}
	}
	inline = append(inline, decrypt(map[string]any{"kms:EncryptionContext:SecretARN": secretArn}))
	return inline, append(packed, decrypt(map[string]any{}))
}

// SecretID returns what to call a secret in the API: its full ARN if that is known, and otherwise its name. A partial
// ARN is the last resort, because the API misreads one that ends like an ARN's suffix. So does CDK's SecretName.
func SecretID(secret awssecretsmanager.ISecret) string {
	full := secret.SecretFullArn()
	if full != nil {
		return *full
	}
	_, name, found := strings.Cut(*secret.SecretArn(), ":secret:")
	if found && *secret.Env().Account == *secret.Stack().Account() {
		return name
	}
	return *secret.SecretArn()
}

// ForeignRegion is the secret's region if that is known to differ from scope's, and otherwise "".
func ForeignRegion(scope constructs.Construct, secret awssecretsmanager.ISecret) string {
	here := *stacks.Of(scope).Region()
	there := *secret.Env().Region
	if here == there || text.HasToken(here) || text.HasToken(there) {
		return ""
	}
	return there
}
