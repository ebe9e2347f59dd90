package remote

import (
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/claims"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// expiryFinder tells a command where its stack's deadline is, after which OnDelete no longer holds up a delete. It is
// an aspect because the Expiry may be added after the command.
type expiryFinder struct{ command awscdk.CfnResource }

// Visit implements awscdk.IAspect.
func (f *expiryFinder) Visit(constructs.IConstruct) {
	root := stacks.Root(stacks.Of(f.command))
	path, found := strings.CutPrefix(claims.HolderOf(root, claims.Expiry(root)), stacks.Path(root)+"/")
	if !found {
		return
	}
	var deadline constructs.IConstruct = root
	for id := range strings.SplitSeq(path+"/Deadline", "/") {
		deadline = stacks.Node(deadline).FindChild(&id)
	}
	logicalID := root.Resolve(deadline.(awscdk.CfnResource).LogicalId())
	f.command.AddMetadata(jsii.String(protocol.ExpiryKey), logicalID)
}
