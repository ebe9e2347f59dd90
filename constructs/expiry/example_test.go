package expiry_test

import (
	"fmt"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/constructs/expiry"
)

// A stack that a CI job makes is gone four hours later, whatever becomes of the job.
func ExampleNewExpiry() {
	// A test is seconds quicker without the build of the Lambda handler and CDK's validation.
	app := awscdk.NewApp(&awscdk.AppProps{
		Context: &map[string]any{"aws:cdk:bundling-stacks": []string{}}, BuiltinCloudFormationValidation: jsii.Bool(false),
	})
	stack := awscdk.NewStack(app, jsii.String("Demo"), nil)

	expires := expiry.NewExpiry(stack, "Expiry", &expiry.ExpiryProps{After: 4 * time.Hour})
	awscdk.NewCfnOutput(stack, jsii.String("Deadline"), &awscdk.CfnOutputProps{Value: expires.Deadline()})

	schedules := assertions.Template_FromStack(stack, nil).FindResources(jsii.String("AWS::Scheduler::Schedule"), nil)
	fmt.Println(len(*schedules), "schedule")
	// Output: 1 schedule
}
