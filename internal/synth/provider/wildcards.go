package provider

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/synth/nag"
	"github.com/readyhost/readyhost/internal/synth/stacks"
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
	resource, exists := stacks.Node(owner).DefaultChild().(awscdk.CfnResource)
	if exists {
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
