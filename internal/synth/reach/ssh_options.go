package reach

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"
	"golang.org/x/crypto/ssh"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// SSHOptions mirrors remote.SshOptions.
type SSHOptions struct {
	User            string
	Port            int
	Bastion         Reachable
	OpenToInternet  bool
	HostKeys        []string
	TrustOnFirstUse bool
	PrivateKey      awssecretsmanager.ISecret
}

func (o SSHOptions) check(facts Facts, list *problems.List) Transport {
	o.User = cmp.Or(o.User, facts.User)
	o.Port = cmp.Or(o.Port, protocol.DefaultSSHPort)
	o.checkLogin(facts, list)
	o.checkRoute(facts, list)
	o.HostKeys = o.checkHostKeys(facts, list)
	transport := sshTransport{
		options: o, printsNoKeys: facts.Windows || facts.NoCloudInit, keysOverSSM: facts.HasAgent && len(o.HostKeys) == 0,
	}
	if facts.NoCloudInit && !facts.HasAgent && len(o.HostKeys) == 0 && !o.TrustOnFirstUse {
		transport.unverifiable = "The Image has NoCloudInit and no SSM agent, so nothing prints its host key for SSH to " +
			"check. Set SshOptions.HostKeys or TrustOnFirstUse."
	}
	if transport.unverifiable != "" && facts.IsChecked {
		list.Addf("%s", transport.unverifiable)
	}
	return transport
}

var userName = regexp.MustCompile(`^[^\s:/]+$`)

func (o SSHOptions) checkLogin(facts Facts, list *problems.List) {
	switch {
	case o.User == "":
		list.Addf("The Image %s names no login user, which SSH needs. Set ImageOptions.User or SshOptions.User.", facts.Image)
	case !text.HasToken(o.User) && !userName.MatchString(o.User):
		list.Addf("SshOptions.User %q is not a user name. Give the name alone, such as \"ec2-user\".", o.User)
	}
	if o.Port < 1 || o.Port > 65535 {
		list.Addf("SshOptions.Port %d is not a port. Leave it unset for 22.", o.Port)
	}
	switch {
	case o.PrivateKey != nil:
		region := provider.ForeignRegion(facts.Scope, o.PrivateKey)
		if region != "" {
			list.Addf("SshOptions.PrivateKey is in %s, and secrets are read in the stack's region. "+
				"Replicate it, and pass the replica.", region)
		}
	case facts.KeyPair != nil && !isGenerated(facts.KeyPair):
		list.Addf("KeyPair %s is imported, so its private key is not known. "+
			"Set SshOptions.PrivateKey to a secret that holds it, or leave KeyPair unset.", stacks.Path(facts.KeyPair))
	}
}

// isGenerated reports whether EC2 makes the key pair for this app, and so stores its private half.
func isGenerated(keyPair awsec2.IKeyPair) bool {
	own, ok := keyPair.(awsec2.KeyPair)
	return ok && stacks.Node(own).DefaultChild().(awsec2.CfnKeyPair).PublicKeyMaterial() == nil
}

func (o SSHOptions) checkRoute(facts Facts, list *problems.List) {
	if o.OpenToInternet && !facts.Public {
		list.Addf("SshOptions.OpenToInternet is set on a host with no public address. " +
			"Set Public, or unset it to go through the relay.")
	}
	if o.Bastion == nil {
		return
	}
	if o.OpenToInternet {
		list.Addf("SshOptions.Bastion and OpenToInternet are two routes. " +
			"Keep Bastion, and set OpenToInternet on the bastion's own Transport.")
	}
	bastion := Of(o.Bastion)
	switch {
	case bastion.Group() != nil:
		list.Addf("SshOptions.Bastion %s is a group, whose hosts come and go. Use a ComputeHost.",
			stacks.Path(bastion.Scope()))
	case !bastion.transport.NeedsSSHServer():
		list.Addf("SshOptions.Bastion %s uses SSM, so there is no way to jump through it. Set its Transport to remote.Ssh.",
			stacks.Path(bastion.Scope()))
	}
}

// checkHostKeys returns one key an entry, without host names and comments.
func (o SSHOptions) checkHostKeys(facts Facts, list *problems.List) (keys []string) {
	if len(o.HostKeys) > 0 && o.TrustOnFirstUse {
		list.Addf("SshOptions.TrustOnFirstUse is set beside HostKeys, which already say what to trust. Remove one of them.")
	}
	if facts.Windows && !facts.NoCloudInit && !facts.HasAgent && len(o.HostKeys) == 0 && !o.TrustOnFirstUse {
		list.Addf("The Image %s is Windows without the SSM agent, so its host key cannot be learned. "+
			"Set SshOptions.HostKeys or TrustOnFirstUse.", facts.Image)
	}
	for i, line := range o.HostKeys {
		if text.HasToken(line) {
			keys = append(keys, line)
			continue
		}
		parsed := parseHostKeys(text.Normalize(line))
		if len(parsed) == 0 {
			list.Addf("SshOptions.HostKeys[%d] %.30q is not a public key. Use a line such as \"ssh-ed25519 AAAA...\".", i, line)
		}
		at := slices.IndexFunc(parsed, func(key string) bool { return !hostKeyType.MatchString(key) })
		if at >= 0 {
			kind, _, _ := strings.Cut(parsed[at], " ")
			list.Addf("SshOptions.HostKeys[%d] is of type %s, and only plain Ed25519, ECDSA and RSA keys are checked. "+
				"Use the host's key itself and not a certificate, as in /etc/ssh/ssh_host_ed25519_key.pub.", i, kind)
		}
		keys = append(keys, parsed...)
	}
	return keys
}

// hostKeyType matches the keys that the handler can verify.
var hostKeyType = regexp.MustCompile(`^(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp\d+) `)

// parseHostKeys reads the lines of a .pub file or of ssh-keyscan's output.
func parseHostKeys(lines string) (keys []string) {
	rest := []byte(lines)
	for {
		key, _, _, after, err := ssh.ParseAuthorizedKey(rest)
		if err != nil {
			return keys
		}
		keys = append(keys, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))))
		rest = after
	}
}
