// Package template_test checks the templates that the constructs synthesize. jsii is not goroutine-safe, so nothing
// here is parallel.
package template_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/readyhost/readyhost/constructs/compute"
	"github.com/readyhost/readyhost/constructs/remote"
)

func TestMain(m *testing.M) {
	code := m.Run()
	jsii.Close()
	os.Exit(code)
}

type (
	hostProps    = compute.ComputeHostProps
	commandProps = remote.CommandProps
	sshOptions   = remote.SshOptions
)

var (
	str     = jsii.String
	ireland = &awscdk.StackProps{Env: &awscdk.Environment{Account: str("123456789012"), Region: str("eu-west-1")}}
)

const (
	allocationID = "eipalloc-0123456789abcdef0"
	amiID        = "ami-0123456789abcdef0"
	hostKey      = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
)

// testContext gives resources their paths, and spares an app the handler's build and a stack trace for each resource.
var testContext = map[string]any{
	"aws:cdk:enable-path-metadata":          true,
	"aws:cdk:bundling-stacks":               []string{},
	"aws:cdk:disable-creation-stack-traces": true,
}

// newApp adds context to testContext.
func newApp(t *testing.T, context map[string]any) awscdk.App {
	all := maps.Clone(testContext)
	maps.Copy(all, context)
	// CDK's own template linter would take most of these tests' time.
	off := jsii.Bool(false)
	return awscdk.NewApp(&awscdk.AppProps{
		Outdir: str(t.TempDir()), Context: &all, StackTraces: off, TreeMetadata: off, BuiltinCloudFormationValidation: off,
	})
}

// fixture is a stack named Test, whose VPC has a public, a private and an isolated subnet.
type fixture struct {
	t     *testing.T
	app   awscdk.App
	stack awscdk.Stack
	vpc   awsec2.IVpc
}

func newFixture(t *testing.T) *fixture { return newFixtureIn(t, newApp(t, nil), nil) }

func newFixtureIn(t *testing.T, app awscdk.App, props *awscdk.StackProps) *fixture {
	stack := awscdk.NewStack(app, str("Test"), props)
	return &fixture{t: t, app: app, stack: stack, vpc: newVpc(stack)}
}

func newVpc(scope constructs.Construct) awsec2.Vpc { return newVpcIn(scope, 1) }

func newVpcIn(scope constructs.Construct, zones int) awsec2.Vpc {
	props := &awsec2.VpcProps{MaxAzs: jsii.Number(zones), SubnetConfiguration: threeKindsOfSubnet()}
	return awsec2.NewVpc(scope, str("Vpc"), props)
}

func threeKindsOfSubnet() *[]*awsec2.SubnetConfiguration {
	return &[]*awsec2.SubnetConfiguration{
		{Name: str("Public"), SubnetType: awsec2.SubnetType_PUBLIC},
		{Name: str("Private"), SubnetType: awsec2.SubnetType_PRIVATE_WITH_EGRESS},
		{Name: str("Isolated"), SubnetType: awsec2.SubnetType_PRIVATE_ISOLATED},
	}
}

func isolated() *awsec2.SubnetSelection {
	return &awsec2.SubnetSelection{SubnetType: awsec2.SubnetType_PRIVATE_ISOLATED}
}

// in is the same app and VPC, seen from another stack.
func (f *fixture) in(stack awscdk.Stack) *fixture {
	return &fixture{t: f.t, app: f.app, stack: stack, vpc: f.vpc}
}

func (f *fixture) sibling(id string) *fixture { return f.in(awscdk.NewStack(f.app, &id, nil)) }

// host fills in the required props.
func (f *fixture) host(id string, props hostProps) *compute.ComputeHost {
	if props.Vpc == nil {
		props.Vpc = f.vpc
	}
	if props.InstanceType == "" {
		props.InstanceType = "m7i.large"
	}
	return compute.NewComputeHost(f.stack, id, &props)
}

// token reads as "<id>" in a template.
func (f *fixture) token(id string) string {
	return *awscdk.NewCfnParameter(f.stack, &id, nil).ValueAsString()
}

func (f *fixture) group(id string, allowAllOutbound bool) []awsec2.ISecurityGroup {
	return []awsec2.ISecurityGroup{
		awsec2.NewSecurityGroup(f.stack, &id, &awsec2.SecurityGroupProps{Vpc: f.vpc, AllowAllOutbound: &allowAllOutbound}),
	}
}

func (f *fixture) output(id string, value *string) {
	awscdk.NewCfnOutput(f.stack, &id, &awscdk.CfnOutputProps{Value: value})
}

// read returns a file of the cloud assembly.
func (f *fixture) read(name string) []byte {
	content, err := os.ReadFile(filepath.Join(*f.app.Synth(nil).Directory(), name))
	if err != nil {
		f.t.Fatal(err)
	}
	return content
}

// lookups lists the context keys that the app asks the CLI for.
func (f *fixture) lookups() (keys []string) {
	var manifest struct{ Missing []struct{ Key string } }
	decode(f.t, json.RawMessage(f.read("manifest.json")), &manifest)
	for _, missing := range manifest.Missing {
		keys = append(keys, missing.Key)
	}
	return keys
}

var warningID = regexp.MustCompile(`\[ack: (readyhost:\w+)\]`)

// wantWarnings compares the stack's warnings from the library, each as "path id".
//
//nolint:staticcheck // The assertions package offers only the deprecated message type.
func (f *fixture) wantWarnings(want ...string) {
	f.t.Helper()
	var got []string
	for _, message := range *assertions.Annotations_FromStack(f.stack).FindWarning(str("*"), assertions.Match_AnyValue()) {
		id := warningID.FindStringSubmatch(fmt.Sprint(message.Entry.Data))
		if id != nil {
			got = append(got, strings.TrimPrefix(*message.Id, "/"+*f.stack.Node().Path()+"/")+" "+id[1])
		}
	}
	wantSet(f.t, "warnings", got, want...)
}

// refusal is the text of the error that call panics with.
func refusal(t *testing.T, call func()) (message string) {
	t.Helper()
	defer func() {
		t.Helper()
		cause := recover()
		err, ok := cause.(error)
		if !ok {
			t.Fatalf("want a panic with an error, got %v", cause)
		}
		message = err.Error()
	}()
	call()
	return ""
}

func (f *fixture) synthRefusal() string {
	f.t.Helper()
	return refusal(f.t, func() { f.app.Synth(nil) })
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func wantEqual(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func wantSet(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	wantEqual(t, what, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}
