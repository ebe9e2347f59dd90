package compute

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/constructs/remote"
	"github.com/readyhost/readyhost/internal/disks"
	"github.com/readyhost/readyhost/internal/instancetypes"
	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/enis"
	"github.com/readyhost/readyhost/internal/synth/longtext"
	"github.com/readyhost/readyhost/internal/synth/plaintext"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/quotas"
	"github.com/readyhost/readyhost/internal/synth/reach"
	"github.com/readyhost/readyhost/internal/synth/ssmroute"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
	"github.com/readyhost/readyhost/internal/synth/userdata"
)

// sharedProps is what a host and a group both take, as the user gave it.
type sharedProps struct {
	image             Image
	imageRevision     string
	userData          string
	rootVolumeGiB     int
	volumes           []Volume
	instanceStorePath string
	kmsKey            awskms.IKey
	securityGroups    []awsec2.ISecurityGroup
	role              awsiam.IRole
	instanceProfile   awsiam.IInstanceProfile
	keyPair           awsec2.IKeyPair
	tenancy           string
	hopLimit          int
	options           *templateData
	transport         remote.Transport
	readiness         remote.Readiness
	dependsOn         []constructs.IDependable
	// scripts holds the scripts beyond UserData and Readiness.Script.
	scripts []plaintext.Field
	// widestAddress is the longest that the address which the boot waits for can be, or "" if it waits for none.
	widestAddress string
}

// spec is the checked props that a host and a group share, with their defaults filled in. Checking creates no resource,
// and a spec never changes once checkHost or checkGroup has returned it.
type spec struct {
	placement

	image           imageSpec
	imageRevision   string
	userData        *userdata.Document
	rootVolumeGiB   int
	disks           diskSpec
	kmsKey          keySpec
	securityGroups  []awsec2.ISecurityGroup
	role            awsiam.IRole
	instanceProfile awsiam.IInstanceProfile
	keyPair         awsec2.IKeyPair
	tenancy         string
	hopLimit        int
	options         launchOptions
	transport       reach.Transport
	readiness       remote.Readiness
	dependsOn       []constructs.IDependable
	// plainText lists the text that must hold no secret.
	plainText plaintext.Fields
	lasting   lastingSpec
	// balancer is nil without LoadBalancer.
	balancer *balancerSpec
}

const defaultRootGiB = 200

var mentionsAgent = regexp.MustCompile(`(?i)ssm.?agent`)

// check adds what is wrong with the props to list. The caller checks the load balancer, once the subnets are final.
func (p sharedProps) check(scope constructs.Construct, at placement, lasting lastingSpec, list *problems.List) spec {
	s := spec{
		placement: at, lasting: lasting, imageRevision: p.imageRevision, dependsOn: p.dependsOn,
		securityGroups: p.securityGroups, role: p.role, instanceProfile: p.instanceProfile, keyPair: p.keyPair,
	}
	p.userData = userdata.Bounded(p.userData, list)
	s.image = p.image.check(scope, list)
	s.transport = reach.Choice(p.transport).Check(reach.Facts{
		Scope: scope, Image: s.image.source.Key, User: s.image.user, Windows: s.image.windows, HasAgent: s.image.hasAgent,
		InstallsAgent: mentionsAgent.MatchString(p.userData + s.image.rendered), Public: s.public, KeyPair: p.keyPair,
		NoCloudInit: s.image.noCloudInit, IsChecked: !p.readiness.Disabled,
	}, list)
	s.disks, s.lasting.volumes = checkVolumes(p.volumes, p.instanceStorePath, s.image.windows, list)
	s.userData = userdata.Parse(p.userData, userdata.Options{
		Windows: s.image.windows,
		OpenSSH: s.transport.NeedsSSHServer(),
		AsIs:    s.image.noCloudInit,
		OfImage: s.image.rendered,
		Store:   func(long string) string { return longtext.Store(scope, long) },
		// A boot that no check waits for is not judged, so a later check must not be strict with it either.
		Strict: !p.readiness.AllowBootWarnings && !p.readiness.SkipBoot && !p.readiness.Disabled,
		Widest: userdata.Boot{Address: p.widestAddress, Disks: disks.Table(s.disks.widest(s.lasting.volumes))},
	}, list)
	checkWithoutCloudInit(s.image, s.disks, s.lasting, list)
	s.rootVolumeGiB = checkRootVolume(p.rootVolumeGiB, list)
	s.kmsKey = checkKey(scope, p.kmsKey, list)
	s.tenancy = checkTenancy(p.tenancy, list)
	s.hopLimit = checkHopLimit(p.hopLimit, list)
	s.options = checkLaunchOptions(p.options, s.tenancy, list)
	if lasting.allocationID != "" {
		enis.CheckAllocationID("EipAllocationId", lasting.allocationID, list)
		enis.CheckAddressIsFree(scope, s.vpc, "EipAllocationId", lasting.allocationID, list)
	}
	s.checkIdentity(list)
	s.readiness = checkReadiness(p.readiness, list)

	scripts := append([]plaintext.Field{
		{Name: "Readiness.Script", Value: s.readiness.Script},
		{Name: "Readiness.Diagnose", Value: s.readiness.Diagnose},
	}, p.scripts...)
	checkScriptSizes(scripts, list)
	s.plainText = plaintext.Fields{
		List: append([]plaintext.Field{{Name: "UserData", Value: p.userData}}, scripts...),
		Fix:  "Grant the host the secret and read it there, or pass it to a command or OnLaunch in SecretEnv.",
	}
	if s.image.noCloudInit {
		// Only then can the image's user data reach Launch.
		s.plainText.List = append(s.plainText.List, plaintext.Field{Name: "The Image's user data", Value: s.image.rendered})
	}
	s.plainText.Check(list)
	if slices.ContainsFunc(p.dependsOn, isNil) {
		list.Addf("DependsOn[%d] is nil. Remove it, or create it before the host.", slices.IndexFunc(p.dependsOn, isNil))
	}
	return s
}

// raise panics if there are problems. It first takes the half-made construct out of the tree.
func (s *spec) raise(scope constructs.Construct, id string, list problems.List) {
	if len(list) == 0 {
		return
	}
	// A missing route to SSM is judged at the end of synth, since endpoints may still be declared. This synth will not
	// get that far, so it is reported now.
	if len(s.subnets) > 0 && s.transport.NeedsAgent() && !s.readiness.Disabled {
		problem := ssmroute.NoRoute(s.vpc, s.subnets[0], reach.WithoutAgent(s.image.windows || s.image.noCloudInit))
		if problem != "" {
			list.Addf("%s", problem)
		}
	}
	stacks.Node(scope).TryRemoveChild(&id)
	list.Raise(scope, id)
}

// readyCheck returns the check's properties that need no resource, or nil if it is disabled.
func (s *spec) readyCheck() *protocol.Ready {
	if s.readiness.Disabled {
		return nil
	}
	return &protocol.Ready{
		Script:            text.Protect(s.readiness.Script),
		Diagnose:          text.Protect(s.readiness.Diagnose),
		SkipBoot:          s.readiness.SkipBoot || s.image.noCloudInit && s.image.windows,
		NoCloudInit:       s.image.noCloudInit,
		AllowBootWarnings: s.readiness.AllowBootWarnings,
		HasUserData:       !s.userData.IsEmpty,
	}
}

// laterTags lists the tags that the handler has to add to every instance before it is ready.
func (s *spec) laterTags() []string {
	if s.transport.NeedsSSHServer() && !s.readiness.Disabled {
		return []string{protocol.HostKeyTag}
	}
	return nil
}

func checkRootVolume(sizeGiB int, list *problems.List) int {
	if sizeGiB < 0 || sizeGiB > largestGiB {
		list.Addf("RootVolumeGiB %d is not a size from 1 to %d. Leave it unset for %d.", sizeGiB, largestGiB, defaultRootGiB)
	}
	return cmp.Or(sizeGiB, defaultRootGiB)
}

func checkTenancy(tenancy string, list *problems.List) string {
	switch {
	case tenancy == "default":
		return "" // A dedicated VPC refuses the word, and elsewhere it changes nothing.
	case tenancy != "" && tenancy != "dedicated" && !text.HasToken(tenancy):
		list.Addf("Tenancy %q is not supported. Use \"dedicated\", or leave it unset for the VPC's.", tenancy)
	}
	return tenancy
}

func (s *spec) checkIdentity(list *problems.List) {
	if s.role != nil && s.instanceProfile != nil {
		list.Addf("Role %s cannot be set with InstanceProfile, which has its own. Keep one of them.", stacks.Path(s.role))
	}
	if slices.Contains(s.securityGroups, nil) {
		list.Addf("SecurityGroups[%d] is nil. Remove it.", slices.Index(s.securityGroups, nil))
	}
	quotas.CheckSecurityGroups(len(s.securityGroups), list)
	if s.image.windows && s.keyPair != nil && isEd25519(s.keyPair) {
		list.Addf("KeyPair %s is ED25519, which Windows does not support. Use an RSA key pair, or leave KeyPair unset.",
			stacks.Path(s.keyPair))
	}
}

// isEd25519 also reads an uploaded public key, whose Type CDK gives as RSA.
func isEd25519(keyPair awsec2.IKeyPair) bool {
	const encodedType = "AAAAC3NzaC1lZDI1NTE5" // Such a key starts with this in both formats that EC2 takes.
	resource, isOwn := stacks.Node(keyPair).DefaultChild().(awsec2.CfnKeyPair)
	if isOwn && resource.PublicKeyMaterial() != nil {
		return strings.Contains(*resource.PublicKeyMaterial(), encodedType)
	}
	return keyPair.Type() == awsec2.KeyPairType_ED25519
}

func checkReadiness(r remote.Readiness, list *problems.List) remote.Readiness {
	if r.Disabled && (r.Script != "" || r.SkipBoot || r.Timeout != 0) {
		list.Addf("Readiness.Disabled is set beside Script, SkipBoot or Timeout, which would then do nothing. " +
			"Remove one or the other.")
	}
	if r.Disabled && r.Diagnose != "" {
		list.Addf("Readiness.Disabled is set beside Diagnose, which runs only when a check fails. Remove one or the other.")
	}
	r.Script = text.Normalize(r.Script)
	r.Diagnose = text.UnixLineEnds(text.Normalize(r.Diagnose))
	r.Timeout = list.Timeout("Readiness.Timeout", r.Timeout).Truncate(time.Second)
	return r
}

func checkScriptSizes(scripts []plaintext.Field, list *problems.List) {
	for _, script := range scripts {
		bytes := text.KnownSize(script.Value)
		if bytes > protocol.MaxCommand {
			list.Addf("%s is %d bytes, and the limit is 256 KB (%d). Have it call a script on the host.",
				script.Name, bytes, protocol.MaxCommand)
		}
	}
}

func (s *spec) checkInstanceType(field, name string, list *problems.List) {
	switch {
	case name == "":
		list.Addf("%s is required. Set it to a type such as \"m7g.large\".", field)
	case text.HasToken(name):
	case !instancetypes.Name.MatchString(name):
		list.Addf("%s %q is not an instance type. Write it as family.size in lower case, such as \"m7g.large\".", field, name)
	case strings.HasPrefix(name, "mac"):
		list.Addf("%s %q is a Mac, which needs a dedicated host. Choose a Linux or Windows type.", field, name)
	case s.image.windows && instancetypes.Graviton.MatchString(name):
		list.Addf("%s %q is arm64, and Windows Server is x86 only. Choose a type such as \"m7i.large\".", field, name)
	}
}
