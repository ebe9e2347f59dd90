package compute

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/readyhost/readyhost/internal/synth/stacks"
	"github.com/readyhost/readyhost/internal/synth/text"
)

var (
	// parameterLookup matches the context key of a cached SSM parameter, and captures the parameter's name.
	parameterLookup = regexp.MustCompile(`ssm:[^"\s]*?parameterName=([^"\s]*?):region`)
	reference       = regexp.MustCompile(`"Ref":"(\w+)"`)
)

// isUsersValue reports whether an AMI id that is not written in the app changes only when the user changes it: it
// comes from a stack's parameter, an import, an attribute or an SSM parameter of the user's. Any other may be a
// vendor's "latest". origin is the id's expression as JSON, or the keys of its look-ups.
func isUsersValue(stack awscdk.Stack, id, origin string) bool {
	if !text.HasToken(id) {
		name := parameterLookup.FindStringSubmatch(origin)
		return name != nil && isUsersParameter(name[1])
	}
	// CloudFormation reads a dynamic reference again only when something else changes, so no deploy could be told apart
	// as the one that changes it.
	if text.HasDynamicReference(origin) {
		return false
	}
	return !slices.ContainsFunc(parametersBehind(stack, id, origin), mayBeVendors)
}

// isUsersParameter is false for the name of a public SSM parameter, and for the ARN of one that is shared.
func isUsersParameter(name string) bool {
	return name != "" && !strings.HasPrefix(name, "/aws/") && !strings.HasPrefix(name, "arn") && !text.HasToken(name)
}

func mayBeVendors(parameter awscdk.CfnParameter) bool {
	name, _ := parameter.Default().(string)
	return strings.HasPrefix(*parameter.Type(), "AWS::SSM::Parameter::") && !isUsersParameter(name)
}

// parametersBehind returns the stack parameters that the id is made from.
func parametersBehind(stack awscdk.Stack, id, origin string) []awscdk.CfnParameter {
	var candidates []constructs.IConstruct
	direct, isDirect := awscdk.Tokenization_ReverseString(&id).FirstToken().(awscdk.Reference)
	switch {
	case isDirect && text.KnownSize(id) == 0:
		candidates = append(candidates, direct.Target())
	case reference.MatchString(origin):
		// Going through the whole app is slow, so it is done only for an id that is a function of references.
		candidates = *stacks.Node(stacks.Node(stack).Root()).FindAll("")
	}
	var parameters []awscdk.CfnParameter
	for _, candidate := range candidates {
		parameter, isParameter := candidate.(awscdk.CfnParameter)
		if !isParameter {
			continue
		}
		logicalID, _ := parameter.Stack().Resolve(parameter.LogicalId()).(string)
		if strings.Contains(origin, `"`+logicalID+`"`) {
			parameters = append(parameters, parameter)
		}
	}
	return parameters
}
