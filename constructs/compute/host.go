// Package compute holds EC2 hosts that a deploy waits for: when "cdk deploy" succeeds the host works, and when it does
// not, the error says why.
//
// A [ComputeHost] is one host, and its instance is the EC2 instance that is the host today. A [SpotHostGroup] is an
// Auto Scaling group of hosts. Both boot an [Image], may have a [Volume] or more, and run the commands of package
// remote.
package compute

import (
	"cmp"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/constructs/network"
	"github.com/readyhost/readyhost/constructs/remote"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/enis"
	"github.com/readyhost/readyhost/internal/synth/inputs"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/reach"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// ComputeHostProps configures a [ComputeHost]. Any string may be a token.
type ComputeHostProps struct {
	// Vpc is required.
	Vpc awsec2.IVpc
	// Subnets places the host, in the first subnet selected. The default is private with egress, else isolated, and
	// public when Public is set. A change of subnet replaces the host.
	Subnets *awsec2.SubnetSelection
	// InstanceType, such as "m7g.large", is required. A change restarts the host, or with another architecture replaces
	// it.
	InstanceType string
	// Image is [AmazonLinux2023] by default.
	Image Image
	// ImageRevision is any text. Change it to replace the host with one on the image's newest AMI.
	ImageRevision string
	// UserData is cloud-config, a script or MIME, and on Windows PowerShell with or without its tags. A change
	// replaces the host.
	UserData string
	// RootVolumeGiB is the size of the encrypted gp3 root volume, 200 by default. A larger one grows the volume and its
	// file system in place. A smaller one is refused, unless the deploy replaces the host anyway.
	RootVolumeGiB int
	// KmsKey encrypts every volume. The default is the account's key for EBS. A change replaces the host, and is refused
	// while it has a persistent volume.
	KmsKey awskms.IKey
	// Volumes are further EBS volumes, none by default. Their order does not matter.
	Volumes []Volume
	// InstanceStorePath mounts the local NVMe disks, striped when there are several. They are blank after a stop. By
	// default they are left alone. On Windows, setting or unsetting it replaces the host.
	InstanceStorePath string
	// Public puts the host in a public subnet with an Elastic IP, which it keeps across replacements. It opens no port.
	Public bool
	// EipAllocationId is an Elastic IP of your own, which is never released. It implies Public.
	EipAllocationId string
	// SecurityGroups defaults to a new group with no ingress. The rules for SSH and load balancers go on the first.
	SecurityGroups []awsec2.ISecurityGroup
	// Role defaults to a new one. It gains the SSM agent's permissions where the transport needs them.
	Role awsiam.IRole
	// InstanceProfile stands in place of Role.
	InstanceProfile awsiam.IInstanceProfile
	// KeyPair defaults to the stack's generated one when SSH or Windows needs a key, and otherwise to none. Gaining,
	// losing or changing one replaces the host.
	KeyPair awsec2.IKeyPair
	// Tenancy is "dedicated", or by default the VPC's. A change replaces the host.
	Tenancy string
	// MetadataHopLimit is how many hops an IMDSv2 token may travel, from 1 to 64. Containers on a bridge network need 2
	// to get the role's credentials. A running host is changed in place. Unset is CloudFormation's default of 1, which
	// may not reach a running host: set 1 to lower it again.
	MetadataHopLimit int
	// LaunchTemplateData is any other launch option, such as Placement or CpuOptions. A field that another prop stands
	// for is refused. A change, also to the value of a token in it, replaces the host.
	LaunchTemplateData *awsec2.CfnLaunchTemplate_LaunchTemplateDataProperty
	// Transport is SSM where the image has the agent, else SSH through the relay.
	Transport remote.Transport
	// Readiness by default waits up to 40 minutes for the first boot to finish without errors.
	Readiness remote.Readiness
	// LoadBalancer is none by default. After the last command, the deploy waits until each of its ports is healthy.
	LoadBalancer *LoadBalancerOptions
	// DependsOn delays the instance alone, not its role or security group.
	DependsOn []constructs.IDependable
	// DisableSourceDestCheck lets the host route traffic for others.
	DisableSourceDestCheck bool
	// PrivateIp fixes the host's address in its subnet. By default AWS picks one.
	PrivateIp string
	// PrimaryEni boots the host onto an interface, which then decides Subnets, SecurityGroups, PrivateIp,
	// DisableSourceDestCheck, Public and EipAllocationId.
	PrimaryEni *network.ManagedEni
	// TerminateBeforeReplace lets a host with PrimaryEni or PrivateIp be replaced, by terminating it first. No rollback
	// brings it back. By default such a change is refused before the host is touched.
	TerminateBeforeReplace bool
}

// ComputeHost is one EC2 instance that counts as created only once it is ready. It is an awsec2.IConnectable, an
// awsiam.IGrantable and a remote.Target. Its Node().DefaultChild() is the awsec2.CfnInstance.
type ComputeHost struct {
	constructs.Construct
	handle

	spec     *hostSpec
	instance *instance
	// balancer is nil without LoadBalancer.
	balancer *balancer
	serving  *serving
}

// NewComputeHost adds a host. It panics with an error that lists every mistake in props.
func NewComputeHost(scope constructs.Construct, id string, props *ComputeHostProps) *ComputeHost {
	if props == nil {
		props = &ComputeHostProps{}
	}
	inputs.Check(scope, id, props)
	provider.RefuseReservedID(scope, id)
	// The construct comes before the checks because an image may add to its scope, under an id that hosts cannot share.
	h := &ComputeHost{handle: reach.NewHandle()}
	constructs.NewConstruct_Override(h, scope, &id)
	stacks.NoteChild(h, scope, id)

	var list problems.List
	h.spec = checkHost(h, props, &list)
	h.spec.raise(scope, id, list)

	bulk.Gather(h.build)
	return h
}

// build adds the resources, once the props are known to be right.
func (h *ComputeHost) build() {
	base := newBase(h, &h.spec.spec)
	base.warnOfQuotas(oneHost)
	h.instance = newInstance(h, newHostLaunch(base, h.spec))
	h.instance.addStorage()
	h.instance.addReadyCheck()
	if h.spec.terminateBeforeReplace {
		h.instance.delayTermination()
	}
	h.instance.addPrimaryEniSetUp()
	h.balancer = h.instance.addBalancer()
	h.serving = newServing(base, h.instance.target, h.instance, h.balancer)
	bulk.SetDefaultChild(h, h.instance.resource)
}

// AttachEni attaches an interface once the host is ready, and on Linux has the host answer on its addresses. It
// moves to a replacement of the host, and to another host of the same stack if this call does. Ready and later
// commands wait for it. It panics with an error that lists every mistake.
func (h *ComputeHost) AttachEni(eni *network.ManagedEni, deviceIndex int) {
	var list problems.List
	enis.CheckDeviceIndex(h, h.instance.id, deviceIndex, &list)
	h.spec.checkAttachedEni(eni, &list)
	list.RaiseAt(stacks.Path(h))

	enis.Of(eni).Claim(h)
	h.instance.guardInterfaceSettings(h.spec.disableSourceDestCheck)
	h.instance.addAttachment(enis.Of(eni), deviceIndex)
}

// RunCommand runs a script once the host is ready, after the commands added before it. It panics with an error that
// lists every mistake in props.
func (h *ComputeHost) RunCommand(id string, props *remote.CommandProps) *remote.Command {
	return remote.NewCommand(h, id, props)
}

// Ready is what to depend on for a working host. It includes every AttachEni, also one that is called later. Depending
// on the host itself also waits for its commands, and for its load balancers to find it healthy.
func (h *ComputeHost) Ready() constructs.IDependable { return reach.Of(h).Ready() }

// InstanceId is the id of the present instance.
func (h *ComputeHost) InstanceId() *string { return jsii.String(h.instance.id) }

// PrivateIp is the instance's address in the VPC.
func (h *ComputeHost) PrivateIp() *string { return h.instance.privateIP() }

// PrivateDnsName is the instance's name in the VPC.
func (h *ComputeHost) PrivateDnsName() *string { return h.instance.privateDNSName() }

// Ip is the Elastic IP of a public host, and otherwise PrivateIp.
func (h *ComputeHost) Ip() *string {
	return cmp.Or(h.instance.launch.publicIP(), h.PrivateIp())
}

// DnsName is the name of the load balancer, else that of a public host's Elastic IP, else PrivateDnsName.
func (h *ComputeHost) DnsName() *string {
	if h.balancer != nil {
		return h.balancer.dnsName()
	}
	return cmp.Or(h.instance.launch.publicDNSName(), h.PrivateDnsName())
}

// LoadBalancer is the new or existing load balancer, or nil if there is none.
func (h *ComputeHost) LoadBalancer() awselasticloadbalancingv2.INetworkLoadBalancer {
	return h.balancer.orNil()
}

// User is the login user: that of SshOptions, else the image's.
func (h *ComputeHost) User() string { return h.spec.transport.User() }

// Role is the instance's role. It is nil for an imported InstanceProfile that names none.
func (h *ComputeHost) Role() awsiam.IRole { return h.instance.identity.role }

// KeyPair is the instance's key pair, or nil if it has none.
func (h *ComputeHost) KeyPair() awsec2.IKeyPair { return h.instance.identity.keyPair }

// Connections manages the rules of the host's security groups.
func (h *ComputeHost) Connections() awsec2.Connections { return h.instance.identity.connections() }

// GrantPrincipal is what grants go to: the host's role.
func (h *ComputeHost) GrantPrincipal() awsiam.IPrincipal { return h.instance.identity.principal }
