package enis

import (
	"net/netip"
	"regexp"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/synth/claims"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/subnets"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// CheckPrivateIP adds a problem for an address that an interface in subnet cannot have. The subnet may be nil.
func CheckPrivateIP(field, value string, subnet awsec2.ISubnet, list *problems.List) {
	if text.HasToken(value) {
		return
	}
	address, err := netip.ParseAddr(value)
	if err != nil || !address.Is4() {
		list.Addf("%s %q is not an IPv4 address. Write it like \"10.0.1.5\", with no prefix length.", field, value)
		return
	}
	block, known := subnets.Range(subnet)
	if !known {
		return
	}
	first := block.Addr().Next().Next().Next().Next()
	if !block.Contains(address) {
		list.Addf("%s %q is outside the subnet's range, %s. Choose one from %s on.", field, value, block, first)
	} else if address.Less(first) || !block.Contains(address.Next()) {
		list.Addf("%s %q is reserved: AWS keeps the first four and the last of %s. Choose one from %s on.",
			field, value, block, first)
	}
}

// privateIP is the thing to claim for an address in a subnet.
func privateIP(scope constructs.IConstruct, subnet awsec2.ISubnet, address string) claims.Thing {
	if subnets.IsPending(subnet) {
		return claims.Nothing
	}
	return claims.PrivateIP(scope, subnets.ID(subnet), address)
}

// CheckPrivateIPIsFree adds a problem for an address that another host or interface of scope's stack has.
func CheckPrivateIPIsFree(scope constructs.IConstruct, field, address string, in awsec2.ISubnet, list *problems.List) {
	holder := claims.HolderOf(scope, privateIP(scope, in, address))
	if holder != "" {
		list.Addf("%s %q already belongs to %s, and an address is in one place. Give each its own.", field, address, holder)
	}
}

// ClaimPrivateIP gives an address in a subnet to holder.
func ClaimPrivateIP(holder constructs.IConstruct, address string, in awsec2.ISubnet) {
	claims.Claim(holder, privateIP(holder, in, address))
}

var allocationID = regexp.MustCompile(`^eipalloc-([0-9a-f]{8}|[0-9a-f]{17})$`)

// CheckAllocationID adds a problem for what is not the allocation id of an Elastic IP.
func CheckAllocationID(field, id string, list *problems.List) {
	_, parseErr := netip.ParseAddr(id)
	switch {
	case text.HasToken(id):
		eip := addressBehind(id)
		if eip != "" {
			list.Addf("%s is the address of %s, not its allocation id. Pass its AttrAllocationId().", field, eip)
		}
	case parseErr == nil:
		list.Addf("%s %q is an address, not an allocation id. "+
			"Find the id with \"aws ec2 describe-addresses --public-ips %s\".", field, id, id)
	case !allocationID.MatchString(id):
		list.Addf("%s %q is not an allocation id. It looks like \"eipalloc-0123456789abcdef0\".", field, id)
	}
}

// CheckAddressIsFree adds a problem for an Elastic IP that something else in scope's stack has, or a NAT gateway of
// vpc, which may be nil.
func CheckAddressIsFree(scope constructs.IConstruct, vpc awsec2.IVpc, field, id string, list *problems.List) {
	holder := claims.HolderOf(scope, claims.Address(scope, id))
	if holder == "" && vpc != nil {
		holder = claims.HolderOf(scope, claims.NatAddress(vpc, id))
	}
	if holder != "" {
		list.Addf("%s %q already belongs to %s, and an address is in one place. Give each its own.", field, id, holder)
	}
}

// addressBehind returns the path of the CfnEIP whose address the token is, or "".
func addressBehind(token string) string {
	reference, ok := awscdk.Tokenization_ReverseString(&token).FirstToken().(awscdk.Reference)
	if !ok {
		return ""
	}
	eip, ok := reference.Target().(awsec2.CfnEIP)
	if ok && token != *eip.AttrAllocationId() {
		return stacks.Path(eip)
	}
	return ""
}
