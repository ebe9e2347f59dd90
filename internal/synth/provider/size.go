package provider

import (
	"regexp"
	"strings"

	"github.com/readyhost/readyhost/internal/synth/text"
)

// The lengths that are assumed for values that are known only at deploy.
const (
	arnLength       = 128
	namePartLength  = 40
	stackNameLength = 128
	// stackIDLength leaves out the stack's name.
	stackIDLength = 100
)

// leadingToken matches a JSON string that starts with a token, which in a policy is an ARN.
var leadingToken = regexp.MustCompile(`"\$\{Token\[[^\]]+\]\}`)

// newStandIns returns a replacer that gives the stack's own tokens their lengths.
func (p *Provider) newStandIns() *strings.Replacer {
	name := *p.stack.StackName()
	if text.HasToken(name) {
		name = filler(stackNameLength)
	}
	return strings.NewReplacer(
		awsPartition(), "aws-us-gov",
		awsRegion(), "ap-southeast-1",
		awsAccountID(), "123456789012",
		p.stackID, filler(stackIDLength)+name,
	)
}

// sizeOf estimates the characters that IAM counts for a policy of these statements.
func (p *Provider) sizeOf(statements []Statement) int {
	document := p.standIns.Replace(encode(documentFields(statements)))
	document = leadingToken.ReplaceAllLiteralString(document, `"`+filler(arnLength))
	return len(text.ReplaceTokens(document, filler(namePartLength)))
}

func filler(length int) string { return strings.Repeat("x", length) }
