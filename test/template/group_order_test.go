package template_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/constructs/compute"
	"github.com/readyhost/readyhost/constructs/remote"
)

func TestAllThatServesTheFirstHostsComesBeforeTheGroupAndOnlyCommandsAndServingAfterIt(t *testing.T) {
	f := newFixture(t)
	g := f.spot("Spot", groupProps{OnTerminate: "true", LoadBalancer: ports(22), Transport: remote.Ssh(nil)})
	f.queueAfter("Queue").GrantPurge(g)
	g.RunCommand("Run", &commandProps{Script: "true"})
	tpl := f.synth()

	needs := slices.Concat(tpl.ofType("AWS::Events::Rule"), tpl.ofType("AWS::Lambda::"), tpl.ofType("AWS::IAM::"),
		tpl.ruleResources(),
		[]string{"Spot/LastFailure", "Spot/Port22/Listener", "Vpc/PrivateSubnet1/DefaultRoute"})
	tpl.wantAfter("Spot/Group", needs...)
	tpl.wantAfter("Spot/Ready", needs...)
	tpl.wantIndependent("Spot/Group", "Spot/Ready")
	tpl.wantAfter("Spot/Commands/Run", "Spot/Group", "Spot/Ready", "Spot/Rolled")
	tpl.wantAfter("Spot/Version", "Readyhost/Launches-Spot", "Readyhost/Launch", "Readyhost/Groups")
	for _, path := range []string{"Spot/Launch", "Spot/LoadBalancer", "Spot/Port22/Listener"} {
		tpl.wantAfter(path, "Spot/Balancer")
	}
	for path := range tpl.resources {
		wantEqual(t, path+" waits for the group", slices.Contains(tpl.before(path), "Spot/Group"),
			slices.Contains([]string{"Spot/Rolled", "Spot/Commands/Run", "Spot/Serving"}, path))
	}
	wantEqual(t, "rules and permissions", len(tpl.ofType("AWS::Lambda::Permission")), len(tpl.ofType("AWS::Events::Rule")))
	tpl.at("Spot/Commands/Run").want(properties{"Group": tpl.at("Spot/Ready").get("Fleet"), "Host.InstanceId": ""})
	wantText(t, tpl.at("Spot/Events/Tick").get("Description"), "<Spot/LaunchTemplate>")
}

func TestAGroupIsAScopeAPeerAGranteeAndADependency(t *testing.T) {
	f := newFixture(t)
	a := f.spot("A", groupProps{})
	b := f.spot("B", groupProps{DependsOn: []constructs.IDependable{a}})
	awssqs.NewQueue(b, str("Queue"), nil).GrantPurge(b)
	a.Connections().AllowFrom(b, awsec2.Port_Tcp(jsii.Number(80)), nil)
	a.Connections().AllowTo(b, awsec2.Port_Tcp(jsii.Number(81)), nil)
	a.Connections().AllowInternally(awsec2.Port_Tcp(jsii.Number(8300)), nil)
	admit := a.RunCommand("Admit", &commandProps{
		Script: "true", SecretOutput: true, Env: map[string]string{"ROLE": *b.Role().RoleArn()},
	})
	admit.Secret().GrantRead(a, nil)
	f.queueAfter("AfterReady", a.Ready())
	tpl := f.synth()

	wantSet(t, "rules", tpl.rules(), "A from B 80", "B from A 81", "A from A 8300")
	wantSet(t, "Ready()", tpl.at("AfterReady").DependsOn, "A/Rolled")
	tpl.wantAfter("B/Group", "A/Commands/Admit", "B/Queue", "B/Role/DefaultPolicy")
	tpl.wantAfter("B/Ready", "A/Commands/Admit")
	tpl.wantIndependent("B/Role", "A/Group")
	tpl.wantIndependent("B/SecurityGroup", "A/Group")
}

// everyGroup adds a group on every route.
func (f *fixture) everyGroup() {
	bastion := f.host("Bastion", hostProps{Transport: remote.Ssh(nil), LoadBalancer: ports(22)})
	f.spot("Jumped", groupProps{
		Transport: remote.Ssh(&sshOptions{Bastion: bastion}), OnLaunch: "echo " + *bastion.DnsName(),
	})
	f.spot("Relayed", groupProps{
		Image: compute.Debian("13"), Requirements: &requirements{VCpus: 2}, Public: true, OnTerminate: "true",
	})
	f.spot("Closed",
		groupProps{Subnets: isolated(), SecurityGroups: f.group("NoEgress", false), Image: compute.WindowsServer("2025"),
			LoadBalancer: &balancerOptions{Ports: []int{3389}, Public: true, AllowFrom: []awsec2.IConnectable{bastion}},
		}).RunCommand("Run", &commandProps{Script: "dir"})
	f.endpoints()
}

func TestGroupsWaitForTheirRouteInAnyStack(t *testing.T) {
	for name, place := range map[string]func(*fixture) *fixture{
		"the VPC's": func(f *fixture) *fixture { return f },
		"a sibling": func(f *fixture) *fixture { return f.sibling("Other") },
		"a nested":  func(f *fixture) *fixture { return f.in(awscdk.NewNestedStack(f.stack, str("Nested"), nil)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := place(newFixture(t))
			f.everyGroup()
			tpl := f.synth()
			tpl.wantAfter("Jumped/Group", "Bastion/Ready")
			tpl.wantAfter("Closed/Group", tpl.ofType("AWS::EC2::VPCEndpoint")...)
			tpl.wantAfter("Relayed/Group", tpl.ofType("AWS::Lambda::Function")...)
			wantEqual(t, "bastion", tpl.config("Jumped").Host.SSH.Bastion.InstanceID, "<Bastion/Instance>")
		})
	}
}

func TestGroupsPassCdksLinterAndGiveTheSameBytesTwice(t *testing.T) {
	var templates [2]string
	for i := range templates {
		context := recommendedFlags(t)
		context["aws:cdk:bundling-stacks"] = []string{}
		f := newFixtureIn(t,
			awscdk.NewApp(&awscdk.AppProps{
				Outdir: str(t.TempDir()), Context: &context,
				BuiltinCloudFormationValidation: jsii.Bool(i == 0 && validates()),
			}), nil)
		f.everyGroup()
		templates[i] = string(f.read("Test.template.json"))
	}
	wantEqual(t, "identical", templates[0] == templates[1], true)
	wantEqual(t, "has a raw token", strings.Contains(templates[0], "Token["), false)
}

func TestAGroupWithNothingToRunGetsNoWayIn(t *testing.T) {
	f := newFixture(t)
	f.spot("Spot", groupProps{Readiness: remote.Readiness{Disabled: true}, Transport: remote.Ssh(nil)})
	tpl := f.synth()

	wantSet(t, "policies", tpl.ofType("AWS::IAM::Policy"), "Readyhost/Launch", "Readyhost/Hop", "Readyhost/Groups",
		"Readyhost/Launches-Spot")
	wantSet(t, "rules", tpl.rules())
	wantEqual(t, "has a check", tpl.config("Spot").Ready != nil, false)
}

func TestTheProvidersPermissionsAreTheSameForOneGroupAsForSeveralButForEachOnesLaunches(t *testing.T) {
	policies := func(groups int) map[string]string {
		f := newFixture(t)
		for i := range groups {
			f.spot(fmt.Sprint("Spot", i), groupProps{LoadBalancer: ports(22), OnTerminate: "true"})
		}
		tpl := f.synth()
		found := map[string]string{}
		for _, path := range tpl.ofType("AWS::IAM::Policy") {
			statements := tpl.at(path).get("PolicyDocument.Statement")
			group, isLaunches := strings.CutPrefix(path, "Readyhost/Launches-")
			if !isLaunches {
				found[path] = statements
				continue
			}
			wantEqual(t, "mentions of its own template", strings.Count(statements, "<"+group+"/LaunchTemplate>"), 2)
			wantText(t, statements, "{Action:iam:PassRole,Effect:Allow,Resource:<"+group+"/Role.Arn>}")
		}
		return found
	}
	one := policies(1)
	wantEqual(t, "policies", policies(2), one)
	for statement := range strings.SplitSeq(strings.TrimPrefix(one["Readyhost/Groups"], "[{Action:"), "{Action:") {
		if !strings.HasPrefix(statement, "[autoscaling:Describe") && !strings.Contains(statement, "ec2:CreateAction") {
			wantText(t, statement, "<AWS::StackId>")
		}
	}
}

func TestAStackHoldsMoreGroupsThanTheRoleHasRoomForTheLaunchesOf(t *testing.T) {
	f := newFixture(t)
	for i := range 12 {
		f.spot(fmt.Sprint("Spot", i), groupProps{})
	}
	tpl := f.synth()
	isOther := func(path string) bool {
		return !strings.Contains(tpl.at(path).get("PolicyDocument"), "ec2:RunInstances")
	}
	wantEqual(t, "policies for launches", len(slices.DeleteFunc(tpl.ofType("AWS::IAM::"), isOther)), 10)
	f.wantWarnings("Spot10 readyhost:groupLaunchNotGranted", "Spot11 readyhost:groupLaunchNotGranted")
}
