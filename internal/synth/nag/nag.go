// Package nag answers cdk-nag's AwsSolutions pack on the library's own resources, for users who run it. The answers
// are the metadata that cdk-nag reads, so nobody else needs it as a dependency.
package nag

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/readyhost/readyhost/internal/synth/bulk"
)

// Answer says why a rule is not met.
type Answer struct {
	rule, reason string
	// findings narrows the answer to some of the rule's findings.
	findings []string
}

// Rule answers a rule, such as "EC29", that has one finding on a resource.
func Rule(id, reason string) Answer { return Answer{rule: "AwsSolutions-" + id, reason: reason} }

// Unreadable answers a rule that the resource meets, but that cdk-nag fails to evaluate on it.
func Unreadable(id, reason string) Answer {
	return Answer{"CdkNagValidationFailure", reason, []string{"AwsSolutions-" + id}}
}

// Wildcards answers IAM5 for these resources of a policy, as cdk-nag spells them, and for no other.
func Wildcards(resources []string, reason string) Answer {
	answer := Rule("IAM5", reason)
	for _, resource := range resources {
		answer.findings = append(answer.findings, "Resource::"+resource)
	}
	return answer
}

// Acknowledge gives a resource all its answers. cdk-nag adds a user's own to them.
func Acknowledge(resource awscdk.CfnResource, answers ...Answer) {
	var rules []any
	for _, answer := range answers {
		rule := map[string]any{"id": answer.rule, "reason": answer.reason}
		if answer.findings != nil {
			rule["applies_to"] = answer.findings
		}
		rules = append(rules, rule)
	}
	bulk.AddMetadata(resource, "cdk_nag", map[string]any{"rules_to_suppress": rules})
}
