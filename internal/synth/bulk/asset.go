package bulk

import "github.com/aws/aws-cdk-go/awscdk/v2"

// AddFileAsset has a stack's synthesizer publish a file, and returns where it will be.
// Go cannot use Stack.Synthesizer for this: jsii returns a user's own synthesizer not bound to the stack.
func AddFileAsset(stack awscdk.Stack, source *awscdk.FileAssetSource) (bucket, key string) {
	location := call[[]string]("addFileAsset", stack, source)
	return location[0], location[1]
}
