// Package plaintext keeps CDK's SecretValue out of the fields that reach a custom resource as they are. CloudFormation
// does not resolve a secret's reference there, and whatever it did resolve would be in the event.
package plaintext

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

// Field is a named value.
type Field struct{ Name, Value string }

// Fields is a construct's values that must hold no secret.
type Fields struct {
	List []Field
	// Fix says where a secret goes instead.
	Fix string
}

func (f Fields) problem(field Field) string {
	return field.Name + " holds a SecretValue, which CloudFormation would expose or leave unresolved. " + f.Fix
}

// Check adds a problem for each secret that can be seen without resolving a token, and for each value that
// Go has formatted so that CDK cannot replace it.
func (f Fields) Check(list *problems.List) {
	for _, field := range f.List {
		if slices.ContainsFunc(text.Tokens(field.Value), isSecretValue) {
			list.Addf("%s", f.problem(field))
		}
		if mistake := text.Misformatted(field.Value); mistake != "" {
			list.Addf("%s holds %s", field.Name, mistake)
		}
	}
}

func isSecretValue(token string) bool {
	return *awscdk.SecretValue_IsSecretValue(awscdk.Tokenization_ReverseString(&token).FirstToken())
}

// CheckAtSynth catches UnsafeUnwrap and secrets inside other tokens. It waits for the end of synth, because resolving
// a lazy value earlier would freeze it.
func (f Fields) CheckAtSynth(scope constructs.Construct) {
	f.List = slices.DeleteFunc(slices.Clone(f.List), func(field Field) bool { return !text.HasToken(field.Value) })
	if len(f.List) > 0 {
		stacks.Node(scope).AddValidation(&validation{scope: scope, fields: f})
	}
}

type validation struct {
	scope  constructs.Construct
	fields Fields
}

var secretReference = regexp.MustCompile(`\{\{resolve:(secretsmanager|ssm-secure):`)

// Validate implements constructs.IValidation.
func (v *validation) Validate() *[]*string {
	var found []string
	for _, field := range v.fields.List {
		tokens := strings.Join(text.Tokens(field.Value), "")
		resolved, _ := json.Marshal(stacks.Of(v.scope).Resolve(tokens))
		if secretReference.Match(resolved) {
			found = append(found, v.fields.problem(field))
		}
	}
	return jsii.Strings(found...)
}
