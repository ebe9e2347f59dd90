package provider

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/synth/bulk"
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
	standIn := &standInCode{}
	awslambda.NewCode_Override(standIn)
	props.Code = standIn
	function := awslambda.NewFunction(scope, jsii.String("Function"), props)
	resource := stacks.Node(function).DefaultChild().(awslambda.CfnFunction)
	if c.build == nil {
		resource.SetCode(stage(function, c.ready))
	} else {
		awscdk.Aspects_Of(resource).Add(&awaitBuild{code: c, function: function, resource: resource}, nil)
	}
	return function
}

// stage makes the handler an asset of a function's stack. It is awslambda.Code_FromAsset without the imported bucket,
// for which CDK would spend a tenth of a second on loading its S3 module and its region tables.
func stage(function awslambda.Function, handler handlerbuild.Code) *awslambda.CfnFunction_CodeProperty {
	props := &awscdk.AssetStagingProps{SourcePath: &handler.Folder}
	if handler.Digest != "" {
		props.AssetHash = &handler.Digest
	}
	stack := stacks.Of(function)
	staging := awscdk.NewAssetStaging(function, jsii.String("Code"), props)
	bucket, key := bulk.AddFileAsset(stack, &awscdk.FileAssetSource{
		Packaging:   awscdk.FileAssetPackaging_ZIP_DIRECTORY,
		SourceHash:  staging.AssetHash(),
		FileName:    staging.RelativeStagedPath(stack),
		DeployTime:  jsii.Bool(true),
		DisplayName: awscdk.Names_StackRelativeConstructPath(staging),
	})
	return &awslambda.CfnFunction_CodeProperty{S3Bucket: &bucket, S3Key: &key}
}

// standInCode is a function's code until the handler is staged. Its bucket has a name that S3 does not allow, so it
// can never deploy.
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
	a.resource.SetCode(stage(a.function, handler))
}
