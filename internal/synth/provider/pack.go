package provider

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// IAM's limits are in characters. The first is for all of a role's inline policies together.
const (
	inlineLimit  = 10240
	managedLimit = 6144
	// sizeMargin is for ARNs that turn out longer than they were taken to be.
	sizeMargin = 512
	// maxManaged leaves room, among the ten that a role takes, for an update that replaces them all.
	maxManaged = 4
)

// packer is an aspect, so that the grants are packed once all are known.
type packer struct{ once func() }

// Visit implements awscdk.IAspect.
func (p *packer) Visit(constructs.IConstruct) { p.once() }

// pack moves the grants of a role that has outgrown its inline policies into a few managed ones.
func (p *Provider) pack() {
	movable, staying := p.sortGrants()
	batches := p.batch(movable)

	var list problems.List
	if len(batches) > maxManaged {
		list.Addf("This stack names %d secrets, addresses, interfaces and volumes, and the handler's role has room "+
			"for the first %d of them. Put several values in one secret, or move some hosts to another stack.",
			countNamed(movable), countNamed(slices.Concat(batches[:maxManaged]...)))
	}
	batches, staying = fillSpareRoom(batches, staying)
	inline := p.baseSize
	for _, g := range staying {
		inline += g.size
	}
	if inline > inlineLimit {
		list.Addf("The handler's role needs %d characters of inline policies, and IAM allows %d. They name %d things "+
			"whose ARN comes from another resource of this stack, such as %s. Make those in another stack, "+
			"or move some hosts to one.", inline, inlineLimit, countNamed(staying), staying[len(staying)-1].id)
	}
	if len(list) > 0 {
		stacks.Node(p).AddValidation(&problems.Validation{Problems: list})
		return
	}
	for _, batch := range batches {
		p.replaceByManaged(batch)
	}
}

// fillSpareRoom gives a group's launches a managed policy of their own while there is room for one. A stack that was
// deployed without that grant may have no inline room for it until the update has removed its old policies.
func fillSpareRoom(batches [][]*grant, inline []*grant) (allBatches [][]*grant, staying []*grant) {
	for _, g := range inline {
		if len(batches) < maxManaged && strings.HasPrefix(g.id, launchesPrefix+"-") {
			batches = append(batches, []*grant{g})
		} else {
			staying = append(staying, g)
		}
	}
	return batches, staying
}

// isNamed tells a grant for one thing of the user's from one that is the same in every stack.
func (g *grant) isNamed() bool { return strings.Contains(g.id, "-") }

func countNamed(grants []*grant) int {
	return len(slices.DeleteFunc(slices.Clone(grants), func(g *grant) bool { return !g.isNamed() }))
}

// sortGrants leaves inline the grants that refer to a resource of the stack. That resource may come after one that
// needs another grant, so a policy that held both would close a cycle.
func (p *Provider) sortGrants() (movable, staying []*grant) {
	// The named ones come last, so that a change to them leaves the first managed policy alone.
	all := slices.SortedFunc(maps.Values(p.grants), func(a, b *grant) int {
		return cmp.Compare(fmt.Sprint(a.isNamed(), a.id), fmt.Sprint(b.isNamed(), b.id))
	})
	resources := p.logicalIDs()
	for _, g := range all {
		// Logical ids are final by now, and their tokens would count as whole ARNs.
		for _, s := range g.packed {
			for i, id := range s.LogicalIDs {
				s.LogicalIDs[i] = fmt.Sprint(p.stack.Resolve(id))
			}
		}
		if slices.ContainsFunc(p.references(g.packed), func(id string) bool { return resources[id] }) {
			staying = append(staying, g)
		} else {
			movable = append(movable, g)
		}
	}
	return movable, staying
}

// logicalIDs has those of the stack's resources, and of the resources in its nested stacks.
func (p *Provider) logicalIDs() map[string]bool {
	var tokens []*string
	for _, construct := range *stacks.Node(p.stack).FindAll("") {
		resource, isResource := construct.(awscdk.CfnResource)
		if isResource {
			tokens = append(tokens, resource.LogicalId())
		}
	}
	ids := map[string]bool{}
	for _, id := range p.stack.Resolve(tokens).([]any) {
		ids[fmt.Sprint(id)] = true
	}
	return ids
}

var reference = regexp.MustCompile(`"(?:Ref|Fn::GetAtt)":\[?"(\w+)"|\$\{(\w+)`)

// references lists the logical ids that the statements refer to.
func (p *Provider) references(statements []Statement) (ids []string) {
	tokens := text.Tokens(encode(statements))
	for _, match := range reference.FindAllStringSubmatch(encode(p.stack.Resolve(jsii.Strings(tokens...))), -1) {
		ids = append(ids, match[1]+match[2])
	}
	return ids
}

// batch fills one managed policy after another.
func (p *Provider) batch(grants []*grant) (batches [][]*grant) {
	var current []*grant
	for _, g := range grants {
		if len(current) > 0 && p.sizeOf(merge(append(current, g))) > managedLimit-sizeMargin {
			batches = append(batches, current)
			current = nil
		}
		current = append(current, g)
	}
	return append(batches, current)
}

// merge joins the statements that differ only in what they name.
func merge(grants []*grant) (merged []Statement) {
	index := map[string]int{}
	for _, g := range grants {
		for _, s := range g.packed {
			kind := encode([]any{s.Actions, s.Conditions, s.Resources == nil, s.LogicalIDs == nil})
			at, known := index[kind]
			if !known {
				index[kind] = len(merged)
				merged = append(merged, s)
				continue
			}
			merged[at].Resources = union(merged[at].Resources, s.Resources)
			merged[at].LogicalIDs = union(merged[at].LogicalIDs, s.LogicalIDs)
		}
	}
	return merged
}

func union(first, second []string) []string {
	all := slices.Clone(first)
	for _, item := range second {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

// replaceByManaged names the policy after its grants. So it never shrinks: an update that drops a grant makes a new
// policy, and the old one stays until the Delete that still needs it has run.
func (p *Provider) replaceByManaged(batch []*grant) {
	var ids []string
	for _, g := range batch {
		ids = append(ids, g.id)
	}
	statements := merge(batch)
	id := fmt.Sprintf("Grants%.4x", sha256.Sum256([]byte(encode(ids))))
	policy := awsiam.NewManagedPolicy(p, &id, &awsiam.ManagedPolicyProps{
		Document: Document(statements...), Roles: &[]awsiam.IRole{p.role},
	})
	p.ExplainWildcards(policy, wildcardReason, statements...)
	stacks.Node(policy).DefaultChild().(awscdk.CfnResource).AddMetadata(jsii.String("readyhost:grants"), ids)
	for _, g := range batch {
		constructs.Dependable_Implement(g.policy, constructs.Dependable_Of(policy))
		stacks.Node(p).TryRemoveChild(&g.id)
	}
}

func encode(value any) string {
	encoded, _ := json.Marshal(value) // Strings, and lists and maps of them, always encode.
	return string(encoded)
}
