package provider

import (
	"slices"
	"strings"

	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/nag"
)

// ExplainWildcards gives cdk-nag the reason for the wildcards in these statements, which owner holds. A wildcard that
// a user adds to owner is still reported.
func (p *Provider) ExplainWildcards(owner constructs.IConstruct, reason string, statements ...Statement) {
	var wildcards []string
	for _, statement := range statements {
		if len(statement.Resources) == 0 {
			wildcards = append(wildcards, "*")
		}
		for _, resource := range statement.Resources {
			if strings.Contains(resource, "*") {
				wildcards = append(wildcards, p.spellForNag(resource))
			}
		}
	}
	slices.Sort(wildcards)
	if len(wildcards) == 0 {
		return
	}
	if resource := bulk.DefaultChild(owner); resource != nil {
		nag.Acknowledge(resource, nag.Wildcards(slices.Compact(wildcards), reason))
	} else {
		explainReported(owner)
	}
}

func (p *Provider) spellForNag(arn string) string {
	return strings.NewReplacer(
		awsPartition(), "<AWS::Partition>",
		awsRegion(), "<AWS::Region>",
		awsAccountID(), "<AWS::AccountId>",
		awsStackName(), "<AWS::StackName>",
		p.stackUUID, `{"Fn::Select":[2,{"Fn::Split":["/",{"Ref":"AWS::StackId"}]}]}`,
	).Replace(arn)
}
