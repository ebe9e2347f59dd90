package template_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/constructs/expiry"
)

var fourHours = &expiry.ExpiryProps{After: 4 * time.Hour}

func TestAnExpiryCanDeleteOnlyItsOwnStack(t *testing.T) {
	f := newFixture(t)
	expiry.NewExpiry(f.stack, "Expiry", fourHours)
	tpl := f.synth()

	tpl.at("Expiry/Deadline").want(properties{"After": "14400"})
	tpl.at("Expiry/Schedule").want(properties{
		"Name": "<Expiry/Deadline.ScheduleName>", "StartDate": "<Expiry/Deadline.Deadline>",
		"ScheduleExpression": "rate(5 minutes)",
		"Target.Arn":         "arn:<AWS::Partition>:scheduler:::aws-sdk:cloudformation:deleteStack",
		"Target.Input":       `{"StackName":"<AWS::StackId>"}`, "Target.RoleArn": "<Expiry/Role.Arn>",
		"Target.RetryPolicy.MaximumRetryAttempts": "0",
	})
	tpl.at("Expiry/Role").want(properties{
		"Policies": "[{PolicyDocument:{Statement:[{Action:cloudformation:DeleteStack,Effect:Allow," +
			"Resource:<AWS::StackId>}],Version:2012-10-17},PolicyName:DeleteStack}]",
		"AssumeRolePolicyDocument.Statement": "[{Action:sts:AssumeRole," +
			"Condition:{StringEquals:{aws:SourceAccount:<AWS::AccountId>," +
			"aws:SourceArn:arn:<AWS::Partition>:scheduler:<AWS::Region>:<AWS::AccountId>:schedule-group/default}}," +
			"Effect:Allow,Principal:{Service:scheduler.amazonaws.com}}]",
	})
}

func TestTheScheduleComesBeforeEverythingThatItDoesNotNeed(t *testing.T) {
	f := newFixture(t)
	f.host("Earlier", hostProps{})
	wrapper := constructs.NewConstruct(f.stack, str("Ci"))
	e := expiry.NewExpiry(wrapper, "Expiry", fourHours)
	awscdk.NewCfnWaitConditionHandle(wrapper, str("Beside"), nil)
	f.host("Later", hostProps{})
	f.in(awscdk.NewNestedStack(f.stack, str("Inner"), nil)).host("Nested", hostProps{})
	apart := awscdk.NewStack(f.stack, str("Apart"), nil)
	awscdk.NewCfnWaitConditionHandle(apart, str("Handle"), nil)
	boundary := awsiam.NewManagedPolicy(f.stack, str("Boundary"),
		&awsiam.ManagedPolicyProps{Statements: &[]awsiam.PolicyStatement{
			awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{Actions: jsii.Strings("*"), Resources: jsii.Strings("*")}),
		}})
	awsiam.PermissionsBoundary_Of(f.stack).Apply(boundary)
	e.Node().AddDependency(boundary)
	awsiam.PermissionsBoundary_Of(apart).Clear()
	tpl := f.synth()

	const schedule = "Ci/Expiry/Schedule"
	needed := tpl.before(schedule)
	wantSet(t, "what the schedule needs", needed, "Boundary", "Ci/Expiry/Deadline", "Ci/Expiry/Role", "Readyhost/Function",
		"Readyhost/Logs", "Readyhost/Role")
	for path := range tpl.resources {
		if path != schedule && !slices.Contains(needed, path) {
			tpl.wantAfter(path, schedule)
		}
	}
	wantEqual(t, "the dependencies of a stack that is deployed apart", len(*apart.Dependencies()), 0)
}

func TestAnExpiryThatCouldNotWorkIsRefused(t *testing.T) {
	app := newApp(t, nil)
	plain := awscdk.NewStack(app, str("Plain"), nil)
	refused := func(scope constructs.Construct, props *expiry.ExpiryProps) string {
		return refusal(t, func() { expiry.NewExpiry(scope, "Expiry", props) })
	}
	wantText(t, refused(plain, nil), "Plain/Expiry: 1 problem", "After is required")
	wantText(t, refused(plain, &expiry.ExpiryProps{After: -time.Hour}), "After -1h0m0s is less than a minute")
	wantText(t, refused(awscdk.NewNestedStack(plain, str("Inner"), nil), &expiry.ExpiryProps{After: 4}),
		"2 problems", "After 4ns", "Move the Expiry to Plain")
	wantText(t,
		refused(awscdk.NewStack(app, str("Kept"), &awscdk.StackProps{TerminationProtection: jsii.Bool(true)}), fourHours),
		"TerminationProtection")

	expiry.NewExpiry(plain, "First", fourHours)
	wantText(t, refused(plain, fourHours), "already has the Expiry Plain/First")
	plain.SetTerminationProtection(jsii.Bool(true))
	// It comes back from CDK. A panic inside the aspect would leave Node waiting for an answer.
	message := refusal(t, func() { app.Synth(nil) })
	wantText(t, message, "Validation failed", "[Plain/First] The stack has TerminationProtection")
}
