package compute

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// keySpec is the KMS key of all volumes. It is zero for the account's default key.
type keySpec struct {
	key awskms.IKey
	// arn is that of the key, or of an imported alias.
	arn string
}

func checkKey(scope constructs.Construct, key awskms.IKey, list *problems.List) keySpec {
	if isNil(key) {
		return keySpec{}
	}
	here := *stacks.Of(scope).Region()
	there := *key.Env().Region
	if here != there && !text.HasToken(here) && !text.HasToken(there) {
		list.Addf("KmsKey %s is in %s, and EBS in %s takes only a key of its own region. Use one from there.",
			stacks.Path(key), there, here)
	}
	resource, isOwn := stacks.Node(key).DefaultChild().(awskms.CfnKey)
	if isOwn && resource.KeySpec() != nil {
		kind := *resource.KeySpec()
		if kind != string(awskms.KeySpec_SYMMETRIC_DEFAULT) && !text.HasToken(kind) {
			list.Addf("KmsKey %s is %s, and EBS takes only a symmetric encryption key. Leave its KeySpec unset.",
				stacks.Path(key), kind)
		}
	}
	return keySpec{key: key, arn: *key.KeyArn()}
}
