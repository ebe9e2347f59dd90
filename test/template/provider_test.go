package template_test

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/constructs/remote"
)

func TestTheProviderIsOneFunctionOutsideAnyVpc(t *testing.T) {
	f := newFixture(t)
	f.commandedHost(hostProps{})
	tpl := f.synth()

	tpl.at("Readyhost/Function").want(properties{
		"Runtime": "provided.al2023", "Architectures": "[arm64]", "Handler": "bootstrap", "Timeout": "900",
		"VpcConfig": "", "Environment": "", "LoggingConfig": "{LogGroup:<Readyhost/Logs>}",
	})
	tpl.ResourceCountIs(str("AWS::Lambda::Function"), jsii.Number(1))
	tpl.HasResource(str("AWS::Logs::LogGroup"), map[string]any{"DeletionPolicy": "Delete"})
	wantSet(t, "the policies of a stack that uses only SSM", tpl.ofType("AWS::IAM::Policy"), "Readyhost/Launch",
		"Readyhost/Hop", "Readyhost/Ssm", "Readyhost/Growth")
}

func TestAStackWithoutSsmHostsCannotSendCommands(t *testing.T) {
	f := newFixture(t)
	f.commandedHost(hostProps{
		Public: true, Transport: remote.Ssh(&sshOptions{OpenToInternet: true, HostKeys: []string{hostKey}}),
	})
	wantSet(t, "policies", f.synth().ofType("AWS::IAM::Policy"), "Readyhost/Launch", "Readyhost/Hop", "Readyhost/Ssh",
		"Readyhost/Growth", "Readyhost/Key-Readyhost--KeyPair", "Readyhost/InterfaceReads", "Readyhost/KeepAddress")
}

func policiesFor(t *testing.T, hosts int) (*template, map[string]string) {
	f := newFixture(t)
	for i := range hosts {
		h := f.host(fmt.Sprint("Host", i), hostProps{Public: true, Transport: remote.Ssh(nil)})
		written := h.RunCommand("Write", &commandProps{Script: "true", SecretOutput: true})
		h.RunCommand("Read", &commandProps{Script: "true", SecretEnv: secrets{"A": written.Secret()}})
	}
	tpl := f.synth()
	policies := map[string]string{"Role": tpl.at("Readyhost/Role").get("Policies")}
	for _, path := range tpl.ofType("AWS::IAM::Policy") {
		policies[strings.TrimPrefix(path, "Readyhost/")] = tpl.at(path).get("PolicyDocument.Statement")
	}
	return tpl, policies
}

func TestTheProvidersPermissionsAreScopedAndTheSameForOneHostAsForMany(t *testing.T) {
	allow := func(action, condition, resource string) string {
		if condition != "" {
			condition = ",Condition:{" + condition + "}"
		}
		return "{Action:" + action + condition + ",Effect:Allow,Resource:" + resource + "}"
	}
	arn := func(service, rest string) string { return "arn:<AWS::Partition>:" + service + ":<AWS::Region>:" + rest }
	tagged := func(key string) string { return "StringEquals:{" + key + "/readyhost:stack:<AWS::StackId>}" }
	instances := arn("ec2", "<AWS::AccountId>:instance/*")
	ownSecrets := arn("secretsmanager", "<AWS::AccountId>:secret:*")
	want := map[string][]string{
		"Launch": {
			allow("[ec2:DescribeAddresses,ec2:DescribeImages,ec2:DescribeInstances,ec2:DescribeInstanceTypes,"+
				"ec2:DescribeLaunchTemplateVersions,freetier:GetAccountPlanState]", "", "*"),
			allow("ssm:GetParameter", "", arn("ssm", ":parameter/aws/service/*")),
		},
		"KeepAddress": {
			allow("ec2:DescribeAddresses", "", "*"),
			allow("[ec2:AssociateAddress,ec2:DisassociateAddress]",
				"StringEquals:{aws:ResourceTag/aws:cloudformation:stack-id:<AWS::StackId>}",
				arn("ec2", "<AWS::AccountId>:elastic-ip/*")),
			allow("[ec2:AssociateAddress,ec2:DisassociateAddress]",
				"StringEqualsIfExists:{aws:ResourceTag/readyhost:stack:<AWS::StackId>}",
				arn("ec2", "<AWS::AccountId>:network-interface/*")),
			allow("ec2:AssociateAddress", "StringEqualsIfExists:{aws:ResourceTag/readyhost:stack:<AWS::StackId>}", instances),
		},
		"Growth": {
			allow("ec2:DescribeVolumes", "", "*"),
			allow("ec2:ModifyVolume", tagged("aws:ResourceTag"), arn("ec2", "<AWS::AccountId>:volume/*")),
		},
		"InterfaceReads": {allow("[ec2:DescribeInstances,ec2:DescribeNetworkInterfaces]", "", "*")},
		"Hop":            {allow("lambda:InvokeFunction", "", "<Readyhost/Function.Arn>")},
		"Ssm": {
			allow("[ec2:DescribeInstances,ssm:DescribeInstanceInformation,ssm:GetCommandInvocation]", "", "*"),
			allow("ssm:SendCommand", "",
				"["+arn("ssm", ":document/AWS-RunShellScript")+","+arn("ssm", ":document/AWS-RunPowerShellScript")+"]"),
			allow("ssm:SendCommand", tagged("ssm:resourceTag"), instances),
		},
		"Ssh": {
			allow("ec2:GetConsoleOutput", tagged("aws:ResourceTag"), instances),
			allow("ec2:CreateTags", "ForAllValues:StringEquals:{aws:TagKeys:[readyhost:host-key]},"+tagged("aws:ResourceTag"),
				instances),
			allow("ec2:DescribeInstances", "", "*"),
		},
		"Key-Readyhost--KeyPair": {
			allow("ssm:GetParameter", "", arn("ssm", "<AWS::AccountId>:parameter/ec2/keypair/<Readyhost/KeyPair.KeyPairId>")),
		},
		"Invoke-Readyhost--Relay-Vpc": {allow("lambda:InvokeFunction", "", "<Readyhost/Relay-Vpc/Function.Arn>")},
		"SecretInput":                 {allow("secretsmanager:GetSecretValue", tagged("aws:ResourceTag"), ownSecrets)},
		"SecretOutput": {
			allow("[secretsmanager:DescribeSecret,secretsmanager:PutSecretValue,secretsmanager:UpdateSecretVersionStage]",
				tagged("aws:ResourceTag"), ownSecrets),
		},
		"Memory": {allow("[ssm:GetParameter,ssm:PutParameter]", "", arn("ssm",
			"<AWS::AccountId>:parameter/readyhost/readyhost-<Select [2 <Split [/ <AWS::StackId>]>]>/outputs/*"))},
		"Role": {"{PolicyDocument:{Statement:[" +
			allow("[logs:CreateLogStream,logs:PutLogEvents]", "", "<Readyhost/Logs.Arn>"),
			allow("[cloudformation:DescribeStackResource,cloudformation:DescribeStacks]", "", "<AWS::StackId>") +
				"],Version:2012-10-17},PolicyName:Base}"},
	}
	for _, hosts := range []int{1, 8} {
		tpl, got := policiesFor(t, hosts)
		wantEqual(t, "policies", len(got), len(want))
		for id, statements := range want {
			wantEqual(t, id, got[id], "["+strings.Join(statements, ",")+"]")
		}
		wantSet(t, "what the function waits for", tpl.before("Readyhost/Function"), "Readyhost/Logs", "Readyhost/Role")
	}
}

func TestOnlyLambdaItselfCanUseTheRelaysPermissionsOnInterfaces(t *testing.T) {
	f := newFixture(t)
	f.host("Host", hostProps{Transport: remote.Ssh(nil)})
	wantText(t, f.synth().at("Readyhost/Relay-Vpc/Role").get("Policies"), "ec2:UnassignPrivateIpAddresses],"+
		"Condition:{ArnNotLike:{lambda:SourceFunctionArn:"+
		"[arn:<AWS::Partition>:lambda:<AWS::Region>:<AWS::AccountId>:function:*]}}")
}

// handlerFiles lists the files of the app's assets.
func (f *fixture) handlerFiles() []string {
	f.synth()
	files, err := filepath.Glob(filepath.Join(*f.app.Outdir(), "asset.*", "*"))
	if err != nil {
		f.t.Fatal(err)
	}
	return files
}

func TestTheHandlerIsBuiltOnceAsAStaticArm64Bootstrap(t *testing.T) {
	build := func() (*fixture, []string) {
		f := newFixtureIn(t, newApp(t, map[string]any{"aws:cdk:bundling-stacks": []string{"**"}}), nil)
		f.host("Host", hostProps{Transport: remote.Ssh(nil)})
		f.sibling("Other").host("Host", hostProps{})
		return f, f.handlerFiles()
	}
	first, files := build()
	if len(files) != 1 || filepath.Base(files[0]) != "bootstrap" {
		t.Fatalf("the assets hold %q", files)
	}
	binary, err := elf.Open(files[0])
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = binary.Close() }()
	wantEqual(t, "machine", binary.Machine, elf.EM_AARCH64)
	wantEqual(t, "needs a loader", binary.Section(".interp") != nil, false)
	if info, err := os.Stat(files[0]); err != nil || info.Mode()&0o111 == 0 {
		t.Errorf("bootstrap is not executable: %v", err)
	}

	t.Setenv("PATH", t.TempDir()) // A second build would find no go command.
	second, _ := build()
	wantEqual(t, "code", second.synth().at("Readyhost/Function").get("Code"),
		first.synth().at("Readyhost/Function").get("Code"))
}

func TestTheHandlerGoesToTheBucketOfTheStacksOwnSynthesizer(t *testing.T) {
	for _, bundled := range [][]string{{"**"}, {}} {
		synthesizer := awscdk.NewDefaultStackSynthesizer(&awscdk.DefaultStackSynthesizerProps{Qualifier: str("company")})
		app := newApp(t, map[string]any{"aws:cdk:bundling-stacks": bundled})
		f := newFixtureIn(t, app, &awscdk.StackProps{Synthesizer: synthesizer})
		f.host("Host", hostProps{})
		wantText(t, f.synth().at("Readyhost/Function").get("Code.S3Bucket"), "cdk-company-assets")
	}
}

func TestNothingIsBuiltForAStackThatIsNotBundled(t *testing.T) {
	context := map[string]any{"aws:cdk:bundling-stacks": []string{"Another"}, "readyhost:handlerArchitecture": "x86_64"}
	f := newFixtureIn(t, newApp(t, context), nil)
	t.Setenv("PATH", t.TempDir())
	f.host("Host", hostProps{})
	wantSet(t, "files", f.handlerFiles())
	f.synth().at("Readyhost/Function").want(properties{"Architectures": "[x86_64]"})
}

func TestABuildThatCannotRunSaysWhatItNeeds(t *testing.T) {
	context := map[string]any{"aws:cdk:bundling-stacks": []string{"**"}, "readyhost:handlerArchitecture": "x86_64"}
	f := newFixtureIn(t, newApp(t, context), nil)
	t.Setenv("PATH", t.TempDir())
	f.host("Host", hostProps{})
	wantText(t, f.synthRefusal(), "Test/Readyhost/Function", "cannot build its Lambda handler",
		"Synth needs the go command")
}

// The compiled handler reaches its functions at synth, and a prebuilt one at once, by CDK's usual way.
func TestCodeThatArrivesAtSynthGivesTheTemplateOfCodeThatIsThereAtOnce(t *testing.T) {
	synth := func(prebuilt string) (*fixture, *fixture) {
		f := newFixtureIn(t, newApp(t, map[string]any{
			"aws:cdk:bundling-stacks":       []string{"**"},
			"aws:cdk:enable-asset-metadata": true,
			"readyhost:prebuiltHandler":     prebuilt,
		}), nil)
		f.host("Host", hostProps{Transport: remote.Ssh(nil)})
		nested := f.in(awscdk.NewNestedStack(f.stack, str("Inner"), nil))
		nested.host("Host", hostProps{})
		return f, nested
	}
	compiled, compiledNested := synth("")
	files := compiled.handlerFiles()
	if len(files) != 1 {
		t.Fatalf("the assets hold %q", files)
	}
	prebuilt, prebuiltNested := synth(files[0])
	wantEqual(t, "template", compiled.synth().ToJSON(), prebuilt.synth().ToJSON())
	wantEqual(t, "nested template", compiledNested.synth().ToJSON(), prebuiltNested.synth().ToJSON())
	wantEqual(t, "assets", string(compiled.read("Test.assets.json")), string(prebuilt.read("Test.assets.json")))
}
