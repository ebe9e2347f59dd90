// Package securitygroups adds rules to security groups and returns them, so that a check or an OnDelete can depend on
// them.
//
// It goes through CDK's own methods, which merge a rule with the same one from the user. Depending on a whole group
// instead would also take in the user's other rules, which may refer to the host.
package securitygroups

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/memo"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

const sshDescription = "readyhost: SSH"

// SSHPort is the port where a host's sshd listens, in the security group that gets its rules.
type SSHPort struct {
	Host   constructs.Construct
	Vpc    awsec2.IVpc
	Group  awsec2.ISecurityGroup
	Number int
}

// AllowFrom lets a relay or a bastion in.
func (p SSHPort) AllowFrom(from awsec2.ISecurityGroup) []constructs.IDependable {
	opened := Allow(p.Host, p.Vpc, from, p.Group, p.Number, sshDescription)
	p.warnIfClosed(ingress(from, p.Group, strconv.Itoa(p.Number)))
	return opened
}

// Allow lets one group reach a TCP port of another, on behalf of host.
func Allow(
	host constructs.Construct, vpc awsec2.IVpc, from, to awsec2.ISecurityGroup, number int, description string,
) []constructs.IDependable {
	return allowPort(host, vpc, from, to, awsec2.Port_Tcp(jsii.Number(number)), strconv.Itoa(number), description)
}

// allowPort takes the port's name too, which is in the ids of its rules.
func allowPort(
	host constructs.Construct, vpc awsec2.IVpc, from, to awsec2.ISecurityGroup, port awsec2.Port, name, description string,
) []constructs.IDependable {
	// Across stacks both rules go in the later one. Connections is not used, as it drops a group's rule to itself.
	fromIsLater := deployOrder(from, host, vpc) > deployOrder(to, host, vpc)
	to.AddIngressRule(from, port, &description, &fromIsLater)
	from.AddEgressRule(to, port, &description, jsii.Bool(!fromIsLater))
	return append(ingress(from, to, name), egress(from, to, name)...)
}

// AllowRange lets a range of addresses reach a TCP port of a group.
func AllowRange(cidr string, to awsec2.ISecurityGroup, number int, description string) []constructs.IDependable {
	peer := awsec2.Peer_Ipv4(&cidr)
	before := len(*stacks.Node(to).Children())
	to.AddIngressRule(peer, awsec2.Port_Tcp(jsii.Number(number)), &description, nil)
	// The rule is found as the group's new child, because its id is unknown when the range is a token.
	var opened []constructs.IDependable
	for _, rule := range (*stacks.Node(to).Children())[before:] {
		opened = append(opened, rule)
	}
	return opened
}

// AllowFromAnywhere opens the port to every IPv4 address.
func (p SSHPort) AllowFromAnywhere() []constructs.IDependable {
	port := awsec2.Port_Tcp(jsii.Number(p.Number))
	p.Group.AddIngressRule(awsec2.Peer_AnyIpv4(), port, jsii.String(sshDescription), nil)
	return p.warnIfClosed(child(p.Group, "from 0.0.0.0/0:"+strconv.Itoa(p.Number)))
}

// warnIfClosed notices a group that was imported as immutable, which drops a rule without a word.
func (p SSHPort) warnIfClosed(opened []constructs.IDependable) []constructs.IDependable {
	_, own := p.Group.(awsec2.SecurityGroup)
	if !own && len(opened) == 0 {
		problems.Warn(p.Host, "sshRuleUnknown", fmt.Sprintf("readyhost cannot add a rule to SecurityGroups[0], %s. "+
			"The deploy fails unless port %d is already open to the route that SSH takes. "+
			"Put a group that can be changed first.", stacks.Path(p.Group), p.Number))
	}
	return opened
}

// AllowEndpoints lets a group that limits outbound traffic reach the VPC's SSM endpoints.
func AllowEndpoints(
	host constructs.Construct, vpc awsec2.IVpc, from, to awsec2.ISecurityGroup,
) []constructs.IDependable {
	inStackOfEndpoints := deployOrder(to, host, vpc) > deployOrder(from, host, vpc)
	https := awsec2.Port_Tcp(jsii.Number(443))
	from.AddEgressRule(to, https, jsii.String("readyhost: SSM endpoints"), &inStackOfEndpoints)
	return egress(from, to, "443")
}

// deployOrder ranks the stacks that a group may be in: the VPC's is deployed first, and the host's last.
func deployOrder(group awsec2.ISecurityGroup, host constructs.Construct, vpc awsec2.IVpc) int {
	switch {
	case stacks.Same(group, host):
		return 2
	case stacks.Same(group, vpc):
		return 0
	}
	return 1
}

var uniqueID = memo.Of(func(group awsec2.ISecurityGroup) string { return *group.UniqueId() })

// ingress finds a rule. It is a child of its own group, or of the other group when they are in different stacks.
func ingress(from, to awsec2.ISecurityGroup, port string) []constructs.IDependable {
	suffix := ":" + port
	return append(child(to, "from "+uniqueID(from)+suffix), child(from, uniqueID(to)+suffix+" to")...)
}

func egress(from, to awsec2.ISecurityGroup, port string) []constructs.IDependable {
	suffix := ":" + port
	return append(child(from, "to "+uniqueID(to)+suffix), child(to, uniqueID(from)+suffix+" from")...)
}

// child finds a rule by the id that CDK gives it, which CDK cannot change without changing logical ids.
func child(group awsec2.ISecurityGroup, id string) []constructs.IDependable {
	rule := stacks.Node(group).TryFindChild(jsii.String(strings.Replace(id, "/", "_", 1)))
	if rule != nil {
		return []constructs.IDependable{rule}
	}
	return nil
}
