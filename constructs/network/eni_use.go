package network

import (
	"cmp"
	"regexp"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/enis"
	"github.com/readyhost/readyhost/internal/synth/inputs"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// EniAttachment keeps an interface on an instance. When the instance or the device index changes, the interface is
// detached, awaited and attached again.
type EniAttachment struct {
	constructs.Construct

	resource awscdk.CfnResource
}

// AttachTo attaches the interface to any instance, from scope, which may be in another stack. Setting it up is left
// to that instance's system; for a ComputeHost use AttachEni, which does that too. It panics on a mistake.
func (e *ManagedEni) AttachTo(
	scope constructs.Construct, id string, instanceId *string, deviceIndex int,
) *EniAttachment {
	inputs.Check(scope, id, nil)
	i := enis.Of(e)
	var list problems.List
	if instanceId == nil || !text.HasToken(*instanceId) && !instanceID.MatchString(*instanceId) {
		list.Addf("instanceId %q is not an instance's id. It looks like \"i-0123456789abcdef0\".",
			*cmp.Or(instanceId, new(string)))
	} else {
		enis.CheckDeviceIndex(scope, *instanceId, deviceIndex, &list)
	}
	i.CheckFree("The interface", &list)
	list.Raise(scope, id)

	a := &EniAttachment{}
	constructs.NewConstruct_Override(a, scope, &id)
	i.Claim(a)
	a.resource = i.Attach(a, "Default", *instanceId, deviceIndex, nil)
	bulk.DependOn(a.resource, provider.Of(a).AllowAttachAnywhere())
	return a
}

var instanceID = regexp.MustCompile(`^i-([0-9a-f]{8}|[0-9a-f]{17})$`)

// AttachmentId is the id of the present attachment.
func (a *EniAttachment) AttachmentId() *string {
	return provider.Attribute(a.resource, protocol.AttrAttachmentID)
}
