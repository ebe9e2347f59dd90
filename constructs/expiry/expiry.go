// Package expiry makes a stack delete itself after a given time.
package expiry

import (
	"fmt"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsscheduler"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/synth/bulk"
	"github.com/readyhost/readyhost/internal/synth/claims"
	"github.com/readyhost/readyhost/internal/synth/inputs"
	"github.com/readyhost/readyhost/internal/synth/problems"
	"github.com/readyhost/readyhost/internal/synth/provider"
	"github.com/readyhost/readyhost/internal/synth/stacks"
)

// ExpiryProps configures [Expiry].
type ExpiryProps struct {
	// After is required, and at least a minute. It is counted from the start of the deploy that set this value, so
	// only a deploy with another value moves the deadline.
	After time.Duration
}

// Expiry deletes its whole stack at a deadline, and tries again every five minutes until the stack is gone.
//
// The stack's other resources are created after it and deleted before it. To put one first, such as a permissions
// boundary that the library's roles refer to, pass it to the Expiry's Node().AddDependency.
type Expiry struct {
	constructs.Construct

	deadline *string
}

// Deadline is the time of the deletion, in the form 2030-01-31T18:00:00.000Z.
func (e *Expiry) Deadline() *string { return e.deadline }

const (
	protectedProblem = "The stack has TerminationProtection, so it could not expire. " +
		"Turn that off, or remove the Expiry."
	// deadlineWait allows for the provider's new role to take effect.
	deadlineWait = 2 * time.Minute
)

// NewExpiry makes scope's stack expire. It panics with an error that lists every mistake in props.
func NewExpiry(scope constructs.Construct, id string, props *ExpiryProps) *Expiry {
	if props == nil {
		props = &ExpiryProps{}
	}
	inputs.Check(scope, id, props)
	provider.RefuseReservedID(scope, id)
	stack := stacks.Of(scope)
	check(stack, props).Raise(scope, id)

	e := &Expiry{}
	constructs.NewConstruct_Override(e, scope, &id)
	p := provider.Of(e)
	claims.Claim(e, claims.Expiry(e))
	role := newRole(e, p)
	properties := protocol.Expiry{After: protocol.Seconds(props.After / time.Second)}
	deadline := p.NewResource(e, "Deadline", protocol.ExpiryType, properties, deadlineWait)
	// Nothing slow may come between the deadline and the schedule, which refuses a start that is five minutes past.
	bulk.DependOn(deadline, role)
	e.deadline = provider.Attribute(deadline, protocol.AttrDeadline)
	schedule := awsscheduler.NewCfnSchedule(e, jsii.String("Schedule"), &awsscheduler.CfnScheduleProps{
		// A new deadline is a new name and so a new schedule. A rollback then returns to the old one untouched, where
		// an update back to a start in the past would be refused.
		Name:               provider.Attribute(deadline, protocol.AttrScheduleName),
		Description:        jsii.String("readyhost: deletes the stack " + *awscdk.Aws_STACK_NAME()),
		StartDate:          e.deadline,
		ScheduleExpression: jsii.String("rate(5 minutes)"),
		FlexibleTimeWindow: &awsscheduler.CfnSchedule_FlexibleTimeWindowProperty{Mode: jsii.String("OFF")},
		Target: &awsscheduler.CfnSchedule_TargetProperty{
			Arn:     jsii.String("arn:" + *awscdk.Aws_PARTITION() + ":scheduler:::aws-sdk:cloudformation:deleteStack"),
			RoleArn: role.RoleArn(),
			// The id, unlike the name, never comes to mean a later stack.
			Input: jsii.String(`{"StackName":"` + p.StackID() + `"}`),
			// A retry could outlive its schedule, and delete a stack that has just been given more time.
			RetryPolicy: &awsscheduler.CfnSchedule_RetryPolicyProperty{
				MaximumRetryAttempts: jsii.Number(0), MaximumEventAgeInSeconds: jsii.Number(60),
			},
		},
	})
	awscdk.Aspects_Of(schedule).Add(&scheduleFirst{expiry: e, stack: stack, provider: p}, nil)
	return e
}

func check(stack awscdk.Stack, props *ExpiryProps) problems.List {
	var list problems.List
	switch {
	case props.After == 0:
		list.Addf("After is required. Set it to the stack's lifetime, as in 4 * time.Hour.")
	case props.After < time.Minute:
		list.Addf("After %s is less than a minute. Give it a unit, as in 4 * time.Hour.", props.After)
	}
	if *stack.Nested() {
		list.Addf("The stack is nested, and only a whole stack can expire. Move the Expiry to %s.",
			stacks.Path(stacks.Root(stack)))
	} else if *stack.TerminationProtection() {
		list.Addf(protectedProblem)
	}
	holder := claims.HolderOf(stack, claims.Expiry(stack))
	if holder != "" {
		list.Addf("The stack already has the Expiry %s. Remove one.", holder)
	}
	return list
}

// newRole returns the schedule's role. It needs no iam:PassRole, since a DeleteStack that names no role uses the one
// that the stack has.
func newRole(scope constructs.Construct, p *provider.Provider) awsiam.Role {
	account := *awscdk.Aws_ACCOUNT_ID()
	// Scheduler presents the schedule's group as the source, never the schedule.
	group := fmt.Sprintf("arn:%s:scheduler:%s:%s:schedule-group/default",
		*awscdk.Aws_PARTITION(), *awscdk.Aws_REGION(), account)
	scheduler := awsiam.NewServicePrincipal(jsii.String("scheduler.amazonaws.com"), &awsiam.ServicePrincipalOpts{
		Conditions: &map[string]any{"StringEquals": map[string]any{"aws:SourceAccount": account, "aws:SourceArn": group}},
	})
	return p.NewRole(scope, scheduler, "DeleteStack", provider.Statement{
		Actions: []string{"cloudformation:DeleteStack"}, Resources: []string{p.StackID()},
	})
}
