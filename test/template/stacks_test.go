package template_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/constructs/compute"
	"github.com/readyhost/readyhost/constructs/network"
	"github.com/readyhost/readyhost/constructs/remote"
)

// everything adds hosts on every route, and commands with every feature.
func (f *fixture) everything() {
	network.NewSsmEndpoints(f.stack, "Endpoints", &network.SsmEndpointsProps{Vpc: f.vpc})
	bastion := f.host("Bastion", hostProps{Image: compute.Debian("13"), Public: true})
	inner := f.host("Inner", hostProps{
		Transport: remote.Ssh(&sshOptions{Bastion: bastion}), UserData: "#!/bin/sh\necho é " + *bastion.Ip(),
	})
	windows := f.host("Windows", hostProps{
		Image: compute.WindowsServer("2025"), Subnets: isolated(), Role: f.role("Role"), UserData: "dir",
	})
	token := inner.RunCommand("Token", &commandProps{Script: "true", SecretOutput: true})
	f.output("Joined", windows.RunCommand("Join", &commandProps{
		Script: "dir", Env: map[string]string{"C": "1", "A": "2", "B": *inner.Ip()},
		SecretEnv: map[string]awssecretsmanager.ISecret{
			"Z": token.Secret(), "Y": awssecretsmanager.Secret_FromSecretNameV2(f.stack, str("Imported"), str("name")),
		},
	}).Stdout())
}

// recommendedFlags is the context that "cdk init" writes.
func recommendedFlags(t *testing.T) (flags map[string]any) {
	content, err := os.ReadFile("testdata/recommended-flags.json")
	if err != nil {
		t.Fatal(err)
	}
	decode(t, json.RawMessage(content), &flags)
	return flags
}

func TestSynthNeedsNoLookUpAndGivesTheSameBytesTwice(t *testing.T) {
	for name, c := range map[string]struct {
		context map[string]any
		props   *awscdk.StackProps
	}{
		"with no Env and no flags":          {},
		"with an Env and recommended flags": {recommendedFlags(t), ireland},
	} {
		t.Run(name, func(t *testing.T) {
			var templates [2]string
			for i := range templates {
				app := newApp(t, c.context)
				app.Node().SetContext(str("availability-zones:account=123456789012:region=eu-west-1"), []string{"eu-west-1a"})
				f := newFixtureIn(t, app, c.props)
				f.everything()
				f.synth().ResourceCountIs(str("Custom::ReadyhostReady"), jsii.Number(3))
				f.wantWarnings()
				wantSet(t, "look-ups", f.lookups())
				templates[i] = string(f.read("Test.template.json"))
			}
			wantEqual(t, "identical", templates[0] == templates[1], true)
			wantEqual(t, "has a raw token", strings.Contains(templates[0], "Token["), false)
		})
	}
}

// With the recommended flags, CDK fails synth on any error that its own linter finds.
func TestANewAppOfSeveralStacksPassesCdksLinter(t *testing.T) {
	context := recommendedFlags(t)
	context["aws:cdk:bundling-stacks"] = []string{}
	context["aws:cdk:enable-path-metadata"] = true
	shared := newFixtureIn(t, awscdk.NewApp(&awscdk.AppProps{
		Outdir: str(t.TempDir()), Context: &context, BuiltinCloudFormationValidation: jsii.Bool(validates()),
	}), nil)
	bastion := shared.host("Bastion", hostProps{Transport: remote.Ssh(nil)})
	f := shared.sibling("Hosts")
	f.everything()
	f.commandedHost(hostProps{
		Transport: remote.Ssh(&sshOptions{Bastion: bastion}), SecurityGroups: shared.group("Group", true),
	})
	f.synth().ResourceCountIs(str("Custom::ReadyhostReady"), jsii.Number(4))
}

func TestEachStackHasAProviderOfItsOwn(t *testing.T) {
	f := newFixture(t)
	other := f.sibling("Other")
	nested := f.in(awscdk.NewNestedStack(f.stack, str("Nested"), nil))
	for _, each := range []*fixture{f, other, nested} {
		each.host("A", hostProps{})
		each.host("B", hostProps{}).RunCommand("Run", &commandProps{Script: "true"})
	}
	for _, each := range []*fixture{f, other, nested} {
		tpl := each.synth()
		wantSet(t, "functions", tpl.ofType("AWS::Lambda::Function"), "Readyhost/Function")
		for _, path := range tpl.ofType("Custom::Readyhost") {
			tpl.at(path).want(properties{"ServiceToken": "<Readyhost/Function.Arn>"})
		}
		wantText(t, tpl.at("A/Instance").get("Tags"), "{Key:readyhost:stack,Value:<AWS::StackId>}")
	}
	// A rollback of a nested stack's creation shows only in the status of its root.
	wantText(t, nested.synth().at("Readyhost/Role").get("Policies"), "Resource:[<AWS::StackId>,<referencetoTestAWSStackId")
}

func TestAStageHoldsEveryKindOfHost(t *testing.T) {
	app := newApp(t, nil)
	stack := awscdk.NewStack(awscdk.NewStage(app, str("Production"), nil), str("Test"), nil)
	f := &fixture{t: t, app: app, stack: stack, vpc: newVpc(stack)}
	f.everything()
	wantSet(t, "instances", f.synth().ofType("AWS::EC2::Instance"), "Bastion/Instance", "Inner/Instance",
		"Windows/Instance")
}

func TestTheFirstPassOfAVpcLookUpRefusesNothing(t *testing.T) {
	app := newApp(t, nil)
	stack := awscdk.NewStack(app, str("Test"), ireland)
	f := &fixture{
		t: t, app: app, stack: stack,
		vpc: awsec2.Vpc_FromLookup(stack, str("Vpc"), &awsec2.VpcLookupOptions{IsDefault: jsii.Bool(true)}),
	}
	named := &awsec2.SubnetSelection{SubnetGroupName: str("NotKnownYet")}
	f.host("Named", hostProps{Subnets: named, Public: true})
	f.host("Isolated", hostProps{Subnets: isolated()})
	f.host("Relayed", hostProps{Transport: remote.Ssh(nil)})
	network.NewSsmEndpoints(stack, "Ssm", &network.SsmEndpointsProps{Vpc: f.vpc, Subnets: named})

	f.synth().ResourceCountIs(str("AWS::EC2::Instance"), jsii.Number(3))
	wantText(t, f.lookups()[0], "vpc-provider")
	f.wantWarnings()
}

func (f *fixture) importVpc(id string, attributes awsec2.VpcAttributes) awsec2.IVpc {
	attributes.VpcId = jsii.Sprintf("vpc-%x", id)
	attributes.AvailabilityZones = jsii.Strings("eu-west-1a")
	return awsec2.Vpc_FromVpcAttributes(f.stack, &id, &attributes)
}

func TestAHostGoesInAnImportedVpc(t *testing.T) {
	f := newFixture(t)
	full := f.importVpc("Full", awsec2.VpcAttributes{
		PublicSubnetIds: jsii.Strings("subnet-0a"), PrivateSubnetIds: jsii.Strings("subnet-0b"),
	})
	f.host("Public", hostProps{Vpc: full, Public: true})
	f.host("Private", hostProps{Vpc: full})
	f.host("Listed", hostProps{
		Vpc: f.importVpc("Tokens", awsec2.VpcAttributes{
			PrivateSubnetIds: awscdk.Fn_ImportListValue(str("Subnets"), jsii.Number(1), nil),
		}),
	})
	f.host("Isolated", hostProps{
		Vpc: f.importVpc("Closed", awsec2.VpcAttributes{IsolatedSubnetIds: jsii.Strings("subnet-0c")}),
	})
	byID := &awsec2.SubnetSelection{
		Subnets: &[]awsec2.ISubnet{awsec2.Subnet_FromSubnetId(f.stack, str("Subnet"), str("subnet-0d"))},
	}
	bare := f.importVpc("Bare", awsec2.VpcAttributes{VpcCidrBlock: str("10.0.0.0/16")})
	f.host("ById", hostProps{Vpc: bare, Subnets: byID, Transport: remote.Ssh(nil)})
	network.NewSsmEndpoints(f.stack, "Ssm", &network.SsmEndpointsProps{Vpc: bare, Subnets: byID})
	tpl := f.synth()

	for id, subnet := range map[string]string{
		"Public": "subnet-0a", "Private": "subnet-0b", "Isolated": "subnet-0c", "ById": "subnet-0d",
		"Listed": "<Select [0 <Split [, <ImportValue Subnets>]>]>",
	} {
		tpl.at(id + "/Instance").want(properties{"SubnetId": subnet})
	}
	tpl.at("Readyhost/Relay-Bare/Function").want(properties{"VpcConfig.SubnetIds": "[subnet-0d]"})
	tpl.at("Ssm/Ssm").want(properties{"SubnetIds": "[subnet-0d]"})
	f.wantWarnings("Isolated readyhost:ssmRouteUnknown")
}
