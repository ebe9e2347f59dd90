package provider

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/memo"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// MostImports is how many instances a stack may import. Their ids fit the 1,000 characters of a policy's description,
// and their ARNs its document.
const MostImports = 40

// imports is the one policy that names a stack's imported instances, which lack the stack's tag.
//
// It must never shrink in place: an instance that an update drops still has OnDelete to run in the cleanup. So the
// policy's logical id changes with the constructs, and its description, which cannot be updated, with their instances.
// Either way CloudFormation makes a new policy, and deletes the old one after all that depended on it.
type imports struct {
	policy    awsiam.ManagedPolicy
	statement awsiam.PolicyStatement
	// instanceIDs is keyed by the constructs that import them.
	instanceIDs map[string]string
	// count includes the instances that run no script, and so are not in the policy.
	count int
}

var importsOf = memo.Of(func(*Provider) *imports { return &imports{instanceIDs: map[string]string{}} })

// CountImports returns how many instances scope's stack has imported so far.
func CountImports(scope constructs.Construct) int { return importsOf(Find(scope)).count }

// NoteImport adds one to CountImports.
func (p *Provider) NoteImport() { importsOf(p).count++ }

// AllowImported lets the handler run commands on an instance that owner imports.
func (p *Provider) AllowImported(owner constructs.IConstruct, instanceID string) constructs.IDependable {
	all := importsOf(p)
	instance := ownArn("ec2", "instance/"+instanceID)
	if all.policy == nil {
		all.statement = Statement{Actions: []string{"ssm:SendCommand"}, Resources: instance}.ToCDK()
		all.policy = awsiam.NewManagedPolicy(p, jsii.String("Imported"), &awsiam.ManagedPolicyProps{
			Statements: &[]awsiam.PolicyStatement{all.statement}, Roles: &[]awsiam.IRole{p.role},
		})
	} else {
		all.statement.AddResources(&instance[0])
	}
	all.instanceIDs[p.NameOf("", owner)] = instanceID
	all.rename()
	return all.policy
}

func (all *imports) rename() {
	resource, exists := stacks.Node(all.policy).DefaultChild().(awsiam.CfnManagedPolicy)
	if !exists {
		return // Role_CustomizeRoles leaves the policy to an administrator.
	}
	owners := slices.Sorted(maps.Keys(all.instanceIDs))
	var ids []string
	for _, owner := range owners {
		ids = append(ids, all.instanceIDs[owner])
	}
	digest := sha256.Sum256([]byte(encode(owners)))
	resource.OverrideLogicalId(jsii.String(fmt.Sprintf("%sImported%.4X", providerID, digest)))
	resource.SetDescription(jsii.String("readyhost: runs commands on " + strings.Join(ids, " ")))
}
