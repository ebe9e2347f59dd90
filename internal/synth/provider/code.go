package provider

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3assets"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/handlerbuild"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// code is the handler, as a stack's functions get it.
type code struct {
	goarch string
	outdir string
	// build is nil if the handler is not being compiled. It is then in ready.
	build *handlerbuild.Build
	ready handlerbuild.Code
}

// newCode starts the handler's build, takes the user's file, or does neither, as the stack's context says.
func newCode(stack awscdk.Stack) *code {
	var list problems.List
	architecture := stacks.Node(stack).TryGetContext(jsii.String(handlerbuild.ArchitectureContext))
	c := &code{goarch: handlerbuild.Goarch(architecture), outdir: *awscdk.Stage_Of(stack).AssetOutdir()}
	if c.goarch == "" {
		list.Addf("The context %s is %v. Set it to \"arm64\" or \"x86_64\".", handlerbuild.ArchitectureContext, architecture)
	}
	supplied := stacks.Node(stack).TryGetContext(jsii.String(handlerbuild.PrebuiltContext))
	prebuilt, isText := supplied.(string)
	if supplied != nil && !isText {
		list.Addf("The context %s is %v. Set it to the path of a file.", handlerbuild.PrebuiltContext, supplied)
	}
	list.Raise(stack, providerID)

	var err error
	switch {
	case !*stack.BundlingRequired():
		c.ready, err = handlerbuild.Placeholder(c.outdir)
	case prebuilt != "":
		c.ready, err = handlerbuild.Prebuilt(c.outdir, c.goarch, prebuilt)
	default:
		c.build = handlerbuild.Start(c.goarch)
	}
	if err != nil {
		problems.List{err.Error()}.Raise(stack, providerID)
	}
	return c
}

// newFunction adds a function that runs the handler. One that is being compiled gets its code at synth.
func (c *code) newFunction(scope constructs.Construct, props *awslambda.FunctionProps) awslambda.Function {
	if c.goarch == "amd64" {
		props.Architecture = awslambda.Architecture_X86_64()
	} else {
		props.Architecture = awslambda.Architecture_ARM_64()
	}
	if c.build == nil {
		props.Code = asset(c.ready)
		return awslambda.NewFunction(scope, jsii.String("Function"), props)
	}
	standIn := &standInCode{}
	awslambda.NewCode_Override(standIn)
	props.Code = standIn
	function := awslambda.NewFunction(scope, jsii.String("Function"), props)
	resource := stacks.Node(function).DefaultChild().(awslambda.CfnFunction)
	awscdk.Aspects_Of(resource).Add(&awaitBuild{code: c, function: function, resource: resource}, nil)
	return function
}

// asset goes through CDK's own class. Stack.Synthesizer is no shortcut: jsii returns a user's own synthesizer unbound.
func asset(handler handlerbuild.Code) awslambda.Code {
	if handler.Digest == "" {
		return awslambda.Code_FromAsset(&handler.Folder, nil)
	}
	return awslambda.Code_FromAsset(&handler.Folder, &awss3assets.AssetOptions{AssetHash: &handler.Digest})
}

// standInCode is a function's code until synth. Its bucket has a name that S3 does not allow, so it can never deploy.
type standInCode struct{ awslambda.Code }

// Bind implements awslambda.Code.
func (*standInCode) Bind(constructs.Construct) *awslambda.CodeConfig {
	notBuilt := jsii.String("THE HANDLER WAS NOT BUILT")
	return &awslambda.CodeConfig{S3Location: &awss3.Location{BucketName: notBuilt, ObjectKey: notBuilt}}
}

// awaitBuild gives a function the compiled handler. It is an aspect of the function's resource, because synth runs
// aspects last of all that may add an asset.
type awaitBuild struct {
	code     *code
	function awslambda.Function
	resource awslambda.CfnFunction
	// done is for an app that is synthesized twice, which runs its aspects again.
	done bool
}

// Visit implements awscdk.IAspect.
func (a *awaitBuild) Visit(constructs.IConstruct) {
	if a.done {
		return
	}
	a.done = true
	handler, err := a.code.build.Await(a.code.outdir)
	if err != nil {
		stacks.Node(a.function).AddValidation(&problems.Validation{Problems: problems.List{err.Error()}})
		return
	}
	staged := asset(handler)
	location := staged.Bind(a.function).S3Location
	a.resource.SetCode(&awslambda.CfnFunction_CodeProperty{S3Bucket: location.BucketName, S3Key: location.ObjectKey})
	staged.BindToResource(a.resource, nil)
}
