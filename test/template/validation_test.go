package template_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/readyhost/readyhost/apps/samples"
)

// validates reports whether to run CDK's built-in validation. It takes many seconds, so -short leaves it out.
func validates() bool { return !testing.Short() }

// checkedApp runs CDK's built-in validation and cdk-nag's AwsSolutions pack, and leaves the verdict to findings.
func checkedApp(t *testing.T, context map[string]any) awscdk.App {
	all := maps.Clone(testContext)
	all["@aws-cdk/core:validateAgainstDefaultRules"] = true
	all["@aws-cdk/core:failSynthOnValidationErrors"] = false
	maps.Copy(all, context)
	off := jsii.Bool(false)
	app := awscdk.NewApp(&awscdk.AppProps{
		Outdir: str(t.TempDir()), Context: &all, StackTraces: off, TreeMetadata: off,
		BuiltinCloudFormationValidation: jsii.Bool(validates()),
	})
	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(nagOptions), nil)
	return app
}

var nagOptions = &cdknag.NagPackProps{Reports: jsii.Bool(false), LogIgnores: jsii.Bool(true), Verbose: jsii.Bool(true)}

// finding is what a checker says about a construct.
type finding struct {
	path, rule, text string
	// acknowledged is set for one of cdk-nag's that has been answered.
	acknowledged bool
}

func (f finding) String() string { return f.path + " " + f.rule + ": " + f.text }

var nagRule = regexp.MustCompile(`AwsSolutions-\w+`)

// findings synthesizes the app. A rule that cdk-nag failed to evaluate is a finding too.
func findings(t *testing.T, app awscdk.App) (all []finding) {
	t.Helper()
	folder := *app.Synth(nil).Directory()
	read := func(name string, into any) {
		content, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		decode(t, json.RawMessage(content), into)
	}
	var report struct {
		PluginReports []struct {
			PluginName, Conclusion string
			Violations             []struct {
				RuleName, Description string
				ViolatingConstructs   []struct{ ConstructPath string }
			}
		}
	}
	if validates() {
		read(filepath.Join(folder, "validation-report.json"), &report)
	}
	for _, plugin := range report.PluginReports {
		if plugin.PluginName != "CloudFormation Validate" {
			continue // A feature flag repeats the annotations here.
		}
		if plugin.Conclusion != "success" && len(plugin.Violations) == 0 {
			t.Fatal("CDK's validation did not run")
		}
		for _, violation := range plugin.Violations {
			for _, construct := range violation.ViolatingConstructs {
				all = append(all, finding{path: construct.ConstructPath, rule: violation.RuleName, text: violation.Description})
			}
		}
	}
	files, _ := filepath.Glob(filepath.Join(folder, "*.metadata.json"))
	ofStages, _ := filepath.Glob(filepath.Join(folder, "assembly-*", "*.metadata.json"))
	for _, file := range append(files, ofStages...) {
		var entries map[string][]struct{ Data any }
		read(file, &entries)
		for at, list := range entries {
			for _, entry := range list {
				text, _ := entry.Data.(string)
				rule := nagRule.FindString(text)
				if rule != "" {
					all = append(all, finding{strings.TrimPrefix(at, "/"), rule, text, strings.HasPrefix(text, "CdkNagSuppression")})
				}
			}
		}
	}
	return all
}

// sampleServer is the folder that WebService ships, as seen from here.
const sampleServer = "../../apps/webservice/server"

// choices is what the samples decide for themselves. The library answers for its own resources.
var choices = []struct{ resource, rule, reason string }{
	{"*/Vpc/Resource", "AwsSolutions-VPC7", "Flow logs are billed, and belong to whoever owns the VPC."},
	{"JumpHost/Bastion/SecurityGroup/Resource", "AwsSolutions-EC23", "A bastion's SSH port is public."},
	{
		"*NatRouter/Eni/SecurityGroup/Resource", "CdkNagValidationFailure",
		"cdk-nag cannot read the range that is let in, which is the VPC's own.",
	},
	{"WebService/Balancer/SecurityGroup/Resource", "AwsSolutions-EC23", "The service is public."},
	{"WebService/Balancer/Resource", "AwsSolutions-ELB2", "Access logs need a bucket, which would outlive the sample."},
	{"WebService/SigningKey/Resource", "AwsSolutions-SMG4", "A host reads the key once, at its launch."},
	{"WebService/Alarms/Resource", "AwsSolutions-SNS3", "A policy of its own would replace the one that lets alarms in."},
}

func TestEverySamplePassesCdksValidationAndCdkNag(t *testing.T) {
	content, err := os.ReadFile("../../cdk.json")
	if err != nil {
		t.Fatal(err)
	}
	var settings struct{ Context map[string]any }
	decode(t, json.RawMessage(content), &settings)
	settings.Context["server"] = sampleServer
	app := checkedApp(t, settings.Context)

	unused := map[string]bool{}
	for _, stack := range samples.AddAll(app) {
		for _, node := range *stack.Node().FindAll("") {
			at := *node.Node().Path()
			for _, choice := range choices {
				matches, _ := path.Match(choice.resource, at)
				if matches {
					cdknag.NagSuppressions_AddResourceSuppressions(node,
						&[]*cdknag.NagPackSuppression{{Id: &choice.rule, Reason: &choice.reason}}, nil)
					unused[at+": "+choice.reason] = true
				}
			}
		}
	}
	var answered []string
	for _, found := range findings(t, app) {
		if !found.acknowledged {
			t.Error(found)
			continue
		}
		answered = append(answered, found.rule)
		maps.DeleteFunc(unused, func(key string, _ bool) bool {
			reason, here := strings.CutPrefix(key, found.path+": ")
			return here && strings.Contains(found.text, reason)
		})
	}
	wantSet(t, "acknowledgements that answer nothing", slices.Collect(maps.Keys(unused)))
	slices.Sort(answered)
	wantEqual(t, "the rules that are acknowledged",
		strings.ReplaceAll(fmt.Sprint(slices.Compact(answered)), "AwsSolutions-", ""),
		"[AS3 EC23 EC26 EC28 EC29 ELB2 IAM5 SMG4 SNS3 VPC7]")
}

func TestTheLibrarysAcknowledgementsHideNothingOfTheUsers(t *testing.T) {
	f := newFixtureIn(t, checkedApp(t, nil), nil)
	host := f.host("Host", hostProps{})
	everything := awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Actions: jsii.Strings("s3:GetObject"), Resources: jsii.Strings("*"),
	})
	host.Role().AddToPrincipalPolicy(everything)
	host.Node().DefaultChild().(awscdk.CfnResource).AddPropertyOverride(str("Monitoring"), "sometimes")
	f.stack.Node().FindChild(str("Readyhost")).Node().FindChild(str("Launch")).(awsiam.Policy).AddStatements(
		awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
			Actions: jsii.Strings("s3:GetObject"), Resources: jsii.Strings("arn:aws:s3:::bucket/*"),
		}))

	var open []string
	for _, found := range findings(t, f.app) {
		if !found.acknowledged {
			open = append(open, found.path+" "+found.rule)
		}
	}
	want := []string{
		"Test/Vpc/Resource AwsSolutions-VPC7",
		"Test/Host/Role/DefaultPolicy/Resource AwsSolutions-IAM5",
		"Test/Readyhost/Launch/Resource AwsSolutions-IAM5",
	}
	if validates() {
		want = append(want, "Test/Host/Instance F3012")
	}
	wantSet(t, "findings", open, want...)
}
