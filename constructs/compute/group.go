package compute

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/constructs/network"
	"github.com/readyhost/readyhost/constructs/remote"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/inputs"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/reach"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// SpotHostGroupProps configures a [SpotHostGroup]. A change to what a host is launched with, its tags included, rolls
// the hosts.
type SpotHostGroupProps struct {
	// Vpc is required.
	Vpc awsec2.IVpc
	// Subnets is where hosts may go. The default is private with egress, else isolated, and public when Public is set.
	// With FloatingEni or a persistent volume they must be in one zone, by default the interface's or the first.
	Subnets *awsec2.SubnetSelection
	// InstanceTypes lists up to 40 types of one architecture. More types mean fewer interruptions. Set this or
	// Requirements.
	InstanceTypes []string
	// Requirements admits every type that meets it.
	Requirements *InstanceRequirements
	// Count is the number of hosts, 1 by default.
	Count int
	// Scaling stands in place of Count, for a size that a deploy leaves as it is. Going from one to the other replaces no
	// host, unless that changes whether a Public group has one host at most, or whether any host may be spot.
	Scaling *Scaling
	// RollBatch is how many hosts a roll replaces at a time, 1 by default. A change rolls nothing.
	RollBatch int
	// OnDemandCount is how many hosts are on-demand before any is spot, none by default. Equal to Count or Scaling.Max
	// means no spot at all. A change rolls the hosts.
	OnDemandCount int
	// MaxPrice is in USD an hour. The default is the on-demand price; a lower one means more interruptions.
	MaxPrice float64
	// AllocationStrategy is "capacity-optimized" by default, or "price-capacity-optimized", "lowest-price" or
	// "capacity-optimized-prioritized".
	AllocationStrategy string
	// FallbackAfter launches on-demand hosts in place of those for which there has been no spot capacity for this
	// long. The default is never. With Readiness.Timeout it must fit in 55 minutes.
	FallbackAfter time.Duration
	// HealthCheckGrace is how long after going into service a host may fail EC2's status checks, 20 minutes by default.
	HealthCheckGrace time.Duration
	// ReplaceUnreadyAfter replaces a host in service whose Readiness.Script has failed for this long, from a minute to
	// 24 hours. The default is never. The script then runs every minute, and again after OnLaunch. Hosts go one at a
	// time, and none goes during a deploy, because it cannot be reached, or while most of several hosts fail. A change
	// rolls nothing.
	ReplaceUnreadyAfter time.Duration

	// Image is [AmazonLinux2023] by default.
	Image Image
	// ImageRevision is any text. Change it to move the hosts to the image's newest AMI.
	ImageRevision string
	// UserData is as for a [ComputeHost].
	UserData string
	// RootVolumeGiB is the size of the encrypted gp3 root volume, 200 by default.
	RootVolumeGiB int
	// KmsKey encrypts every volume. The default is the account's key for EBS. A key of this app lets Auto Scaling use it,
	// and the policy of an imported one must do so already. A change rolls the hosts, and is refused while they have a
	// persistent volume.
	KmsKey awskms.IKey
	// Volumes are further EBS volumes, none by default. One that is Persistent follows the host, and needs a Count of 1.
	Volumes []Volume
	// InstanceStorePath is as for a [ComputeHost]. With Requirements, it admits only types that have local disks.
	InstanceStorePath string
	// Public puts the hosts in public subnets. A group of one keeps an Elastic IP across replacements, and the hosts of
	// a larger one get ordinary addresses. It opens no port.
	Public bool
	// EipAllocationId is an Elastic IP of your own, which is never released. It implies Public, and needs a Count of 1.
	EipAllocationId string
	// FloatingEni follows the host as its second interface, with its addresses and routes. It needs a Count of 1.
	FloatingEni *network.ManagedEni
	// SecurityGroups defaults to a new group with no ingress. The rules for SSH and load balancers go on the first.
	SecurityGroups []awsec2.ISecurityGroup
	// Role defaults to a new one. It gains the SSM agent's permissions where the transport needs them.
	Role awsiam.IRole
	// InstanceProfile stands in place of Role.
	InstanceProfile awsiam.IInstanceProfile
	// KeyPair defaults to the stack's generated one when SSH or Windows needs a key, and otherwise to none.
	KeyPair awsec2.IKeyPair
	// Tenancy is "dedicated", or by default the VPC's.
	Tenancy string
	// MetadataHopLimit is how many hops an IMDSv2 token may travel, from 1 to 64. Containers on a bridge network need 2
	// to get the role's credentials. The default is the account's, else the image's. A change rolls the hosts.
	MetadataHopLimit int
	// LaunchTemplateData is any other launch option, such as Placement or CpuOptions. A field that another prop stands
	// for, or that Auto Scaling cannot use, is refused. A change, also to the value of a token in it, rolls the hosts.
	LaunchTemplateData *awsec2.CfnLaunchTemplate_LaunchTemplateDataProperty
	// Transport is SSM where the image has the agent, else SSH through the relay.
	Transport remote.Transport
	// Readiness is checked on every new host. Its Timeout counts from the launch, and covers OnLaunch too. When it
	// changes, its Script runs on the hosts in service.
	Readiness remote.Readiness
	// LoadBalancer is none by default. The deploy waits until each of its ports is healthy on every host.
	LoadBalancer *LoadBalancerOptions
	// DependsOn delays the hosts alone, not their role or security group.
	DependsOn []constructs.IDependable

	// OnLaunch runs once on every new host, after readiness and before it gets traffic. If it fails, the host is
	// replaced. With no "#!" line, a failed step or a broken pipe fails it. It gets READYHOST_GROUP_SIZE,
	// READYHOST_PEERS and READYHOST_PRIVATE_IP. A change rolls the hosts.
	OnLaunch string
	// OnTerminate runs once on every host that leaves, and on a spot interruption warning, for up to 5 minutes. It
	// gets the same variables. With no "#!" line it goes on after a failed step. Its failures are only logged.
	OnTerminate string
	// Env adds variables for OnLaunch and OnTerminate, 256 KB together at most. Values may hold tokens, and are visible
	// in the template. A change, also to the value of a token, rolls the hosts.
	Env map[string]string
	// SecretEnv adds variables whose values appear in no template, log or command history. They are read for each script,
	// so a rotated secret reaches the next host and rolls none. Naming another secret rolls the hosts, and so does a
	// command's Secret that is made anew.
	SecretEnv map[string]awssecretsmanager.ISecret
	// Files maps an absolute path on the host to a local file or folder, 2 GiB together at most. They are placed after
	// the boot, and before Readiness.Script and OnLaunch. The hosts need a route to S3. Changed content rolls them.
	Files map[string]string
}

// InstanceRequirements describes instance types. Burstable ones and earlier generations never match.
type InstanceRequirements struct {
	// VCpus, MemoryGiB and Gpus are minimums. With no Gpus, types with accelerators do not match.
	VCpus, MemoryGiB, Gpus int
	// Arm64 asks for Graviton in place of x86, and BareMetal for metal in place of virtual machines.
	Arm64, BareMetal bool
	// GpuVendor is "nvidia" or "amd", or by default any. It needs Gpus. A change rolls the hosts.
	GpuVendor string
}

// SpotHostGroup is a number of spot hosts, each checked before it gets traffic, on the first deploy and for as
// long as the group exists. It is an awsec2.IConnectable, an awsiam.IGrantable and a remote.Target. Its
// Node().DefaultChild() is the awsautoscaling.CfnAutoScalingGroup.
type SpotHostGroup struct {
	constructs.Construct
	handle

	pool    *pool
	serving *serving
	// floatingEni is nil without FloatingEni.
	floatingEni *network.ManagedEni
	// autoScalingGroup is nil until it is asked for.
	autoScalingGroup awsautoscaling.IAutoScalingGroup
}

// NewSpotHostGroup adds a group. It panics with an error that lists every mistake in props.
func NewSpotHostGroup(scope constructs.Construct, id string, props *SpotHostGroupProps) *SpotHostGroup {
	if props == nil {
		props = &SpotHostGroupProps{}
	}
	inputs.Check(scope, id, props)
	provider.RefuseReservedID(scope, id)
	g := &SpotHostGroup{handle: reach.NewHandle(), floatingEni: props.FloatingEni}
	constructs.NewConstruct_Override(g, scope, &id)

	var list problems.List
	spec := checkGroup(g, props, &list)
	spec.raise(scope, id, list)
	content := spec.scriptInputs.files.Publish(g, &list)
	spec.raise(scope, id, list)

	if spec.image.windows && spec.image.source.ID == "" {
		problems.Warn(g, "groupImageExpires", "AWS withdraws its Windows AMIs after about three months, "+
			"and new hosts then get the current one, which no deploy has tried. "+
			"Change ImageRevision before that, or use your own copy of the AMI with FromMachineImage.")
	}
	base := newBase(g, &spec.spec)
	base.warnOfQuotas(spec.size)
	var balancer *balancer
	if spec.balancer != nil {
		balancer = newBalancer(base, awselasticloadbalancingv2.TargetType_INSTANCE)
	}
	g.pool = newPool(g, base, spec, newScriptInputs(g, spec.scriptInputs, content), balancer)
	g.serving = newServing(base, reach.Of(g), g.pool, balancer)
	stacks.Node(g).SetDefaultChild(g.pool.group)
	return g
}

// RunCommand runs a script during the deploy, on all hosts at once, after the commands added before it. It waits until
// all are in service, and gets the variables of OnLaunch. It panics with an error that lists every mistake in props.
func (g *SpotHostGroup) RunCommand(id string, props *remote.CommandProps) *remote.Command {
	return remote.NewCommand(g, id, props)
}

// Ready is what to depend on for all hosts to be in service. Depending on the group also waits for its commands,
// and for its load balancers to find the hosts healthy.
func (g *SpotHostGroup) Ready() constructs.IDependable { return reach.Of(g).Ready() }

// AutoScalingGroupName is the name of the Auto Scaling group.
func (g *SpotHostGroup) AutoScalingGroupName() *string {
	g.pool.checked.isNamed = true
	return g.pool.group.Ref()
}

// AutoScalingGroup takes CDK's own policies and schedules, which need Scaling, and its lifecycle hooks. They are made
// once the first hosts are ready. A warm pool is refused at synth. AddUserData does nothing on it, and grants belong on
// the SpotHostGroup itself.
func (g *SpotHostGroup) AutoScalingGroup() awsautoscaling.IAutoScalingGroup {
	if g.autoScalingGroup == nil {
		id := "AutoScalingGroup"
		g.autoScalingGroup = awsautoscaling.AutoScalingGroup_FromAutoScalingGroupName(g, &id, g.AutoScalingGroupName())
		bulk.DependOn(g.autoScalingGroup, g.Ready())
	}
	return g.autoScalingGroup
}

// DnsName is the name of the load balancer, else that of the Elastic IP that Ip returns. It panics if there is neither.
func (g *SpotHostGroup) DnsName() *string {
	if g.pool.balancer != nil {
		return g.pool.balancer.dnsName()
	}
	name := g.pool.launch.publicDNSName()
	if name == nil {
		g.refuse("DnsName() has no name to give, since the hosts come and go. " +
			"Set LoadBalancer, or Public with a Count of 1.")
	}
	return name
}

// Ip is the Elastic IP of a public group of one, else that of FloatingEni, else that interface's private address. It
// panics if there is none.
func (g *SpotHostGroup) Ip() *string {
	ip := g.pool.launch.publicIP()
	if ip != nil {
		return ip
	}
	if g.floatingEni == nil {
		g.refuse("Ip() has no address to give, since the hosts come and go. " +
			"With a Count of 1 set Public or FloatingEni; otherwise set LoadBalancer and use DnsName().")
	}
	return g.floatingEni.PrivateIp()
}

func (g *SpotHostGroup) refuse(problem string) {
	problems.List{problem}.RaiseAt(stacks.Path(g))
}

// LoadBalancer is the new or existing load balancer, or nil if there is none.
func (g *SpotHostGroup) LoadBalancer() awselasticloadbalancingv2.INetworkLoadBalancer {
	return g.pool.balancer.orNil()
}

// User is the login user: that of SshOptions, else the image's.
func (g *SpotHostGroup) User() string { return g.pool.spec.transport.User() }

// Role is the hosts' role. It is nil for an imported InstanceProfile that names none.
func (g *SpotHostGroup) Role() awsiam.IRole { return g.pool.identity.role }

// KeyPair is the hosts' key pair, or nil if they have none.
func (g *SpotHostGroup) KeyPair() awsec2.IKeyPair { return g.pool.identity.keyPair }

// Connections manages the rules of the hosts' security groups.
func (g *SpotHostGroup) Connections() awsec2.Connections { return g.pool.identity.connections() }

// GrantPrincipal is what grants go to: the hosts' role.
func (g *SpotHostGroup) GrantPrincipal() awsiam.IPrincipal { return g.pool.identity.principal }
