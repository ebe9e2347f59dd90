package template_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"pgregory.net/rapid"

	"github.com/readyhost/readyhost/constructs/expiry"
)

// The default run is always the same: five apps for each kind of VPC, or one with -short. For a longer one, on other
// cases:
//
//	go test ./test/template -timeout 0 -v -run AnyCombination -rapid.checks 50 -rapid.seed 2
func init() {
	for name, value := range map[string]string{"rapid.checks": "5", "rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

var (
	ownRefusal = regexp.MustCompile(`^\S+: \d+ problems?\n  - `)
	// lateRefusal is what only the complete app shows.
	lateRefusal = regexp.MustCompile(`^\w+: Validation failed with the following errors:(\n +\[\S+\] (Subnets selects ` +
		`\w+, which has no|The host's only) route to SSM.*)+$`)
	parameterOfProps = regexp.MustCompile(`SsmParameterValueimagesbase|Given\d`)
	roleOrPolicy     = regexp.MustCompile(`"AWS::IAM::(Role|Policy|ManagedPolicy)"`)
)

// usersChoices holds the findings that come with what the generated user has made or asked for.
var usersChoices = map[string][]string{
	"AwsSolutions-VPC7": {"Test/Vpc/Resource"},
	"AwsSolutions-SMG4": {"Test/Secret/Resource"},
	"AwsSolutions-ELB2": {"Test/Front/Resource"},
	"AwsSolutions-IAM5": {"Test/Role/DefaultPolicy/Resource"},
}

func (w *world) isUsersChoice(found finding) bool {
	switch {
	case strings.HasPrefix(found.text, "CdkNagValidationFailure[AwsSolutions-EC23]"):
		// A load balancer with no security group has the hosts let in the VPC's range, on a group that may be the user's.
		return w.openedToVpc
	case found.rule == "F0001", found.rule == "W2001" && parameterOfProps.MatchString(found.text):
		// A refused construct has left its stack empty, or its props' parameters unused. A real app would have ended there.
		return true
	case strings.HasPrefix(found.rule, "AwsSolutions-EC2") && strings.Contains(found.path, "/Plain"):
		return true // The user's own instance has CDK's defaults.
	case found.rule == "E3628":
		return true // The region does not offer the instance type.
	case strings.Contains(found.text, ":123456789012:role' does not match"):
		return w.hasCustomizedRoles // They have no names yet, as in the synth that writes the report.
	case found.rule == "AwsSolutions-EC23", found.rule == "W2508":
		return w.openedToAll
	}
	return slices.Contains(usersChoices[found.rule], found.path)
}

func TestAnyCombinationOfPropsIsRefusedByUsOrGivesAValidTemplate(t *testing.T) {
	tally := map[string]int{}
	for i, kind := range vpcKinds {
		t.Run(kind.name, func(t *testing.T) {
			rapid.Check(t, func(r *rapid.T) {
				for range i {
					rapid.Uint64().Draw(r, "unused") // Every kind starts from the same seed, and would get the same props.
				}
				w := newWorld(t, r, kind, tally)
				for range rapid.IntRange(4, 7).Draw(r, "steps") {
					w.step()
				}
				if w.has("an Expiry", often) {
					expiry.NewExpiry(awscdk.Stack_Of(w.vpc), "Expiry", &expiry.ExpiryProps{After: time.Hour})
				}
				w.checkSynth()
			})
		})
	}
	t.Log(tally)
	if testing.Short() {
		return // So few apps cannot have every outcome.
	}
	// A generator that drifts into refusals alone would prove nothing.
	wanted := []string{
		"app built", "host built", "host refused", "group built", "group refused", "interface built", "command built",
		"imported host built",
	}
	// The tally also has a key for each habit that an app might have had.
	for _, outcome := range slices.AppendSeq(wanted, maps.Keys(tally)) {
		if tally[outcome] == 0 && !t.Failed() {
			t.Errorf("no case had the outcome %q", outcome)
		}
	}
}

func (w *world) checkSynth() {
	var found []finding
	cause := panicOf(func() {
		if w.kind.isPending {
			w.app.Synth(nil)
		} else {
			found = findings(w.t, w.app)
		}
	})
	if cause != nil {
		if !lateRefusal.MatchString(strings.TrimSpace(fmt.Sprint(cause))) {
			w.r.Fatalf("synth failed with an error that is not ours: %v", cause)
		}
		w.tally["app refused"]++
		return
	}
	for _, each := range found {
		each.path = strings.TrimPrefix(each.path, stageID+"/")
		if !each.acknowledged && !w.isUsersChoice(each) {
			w.r.Error(each)
		}
	}
	templates, _ := filepath.Glob(filepath.Join(*w.stage.Outdir(), "*.template.json"))
	if len(templates) == 0 {
		w.r.Fatal("there is no template")
	}
	for _, file := range templates {
		content, err := os.ReadFile(file)
		if err != nil || strings.Contains(string(content), "Token[") {
			w.r.Fatalf("%s is unreadable (%v), or has a raw token", path.Base(file), err)
		}
		if w.hasCustomizedRoles && roleOrPolicy.Match(content) {
			w.r.Errorf("%s has %s, and roles are customized", path.Base(file), roleOrPolicy.Find(content))
		}
		assertions.Template_FromString(str(string(content)), nil) // It panics on a cycle.
	}
	w.tally["app built"]++
}

func panicOf(call func()) (cause any) {
	defer func() { cause = recover() }()
	call()
	return nil
}

// try reports whether the library accepted a call. It must draw nothing, since rapid stops a case by panicking.
func (w *world) try(kind string, call func()) bool {
	cause := panicOf(call)
	err, _ := cause.(error)
	if cause != nil && (err == nil || !ownRefusal.MatchString(err.Error())) {
		w.r.Fatalf("a %s failed with an error that is not ours: %v", kind, cause)
	}
	if strings.Contains(fmt.Sprint(cause), "dummy") {
		w.r.Fatalf("a %s was refused for what CDK has yet to look up: %v", kind, cause)
	}
	w.r.Logf("%s in %s: %v", kind, *w.stack.Node().Path(), cmp.Or(cause, "built"))
	w.tally[kind+map[bool]string{true: " built", false: " refused"}[cause == nil]]++
	return cause == nil
}

// step adds something that refers only to what came before it, so any cycle is the library's.
func (w *world) step() {
	if w.chance("a new stack", 3) {
		id := w.nextID("Stack")
		if w.chance("nested", 1) {
			w.fixture = w.in(awscdk.NewNestedStack(w.stack, &id, nil))
		} else {
			w.fixture = w.in(awscdk.NewStack(w.stage, &id, w.stackProps))
		}
	}
	if w.chance("endpoints", 3) {
		home := w.fixture
		// A host that needs them, and a stack that holds them and uses that host, would be the user's own cycle.
		if w.mayNeedEndpoints && *w.stack.Node().Id() != "Test" {
			home = w.in(awscdk.NewStack(w.stage, str(w.nextID("Stack")), w.stackProps))
		}
		w.try("set of endpoints", func() { home.endpoints() })
	}
	if w.chance("an interface", 2) {
		w.addInterface()
	}
	if w.chance("an imported host", 2) {
		w.importHost()
	}
	if w.chance("a group", 1) {
		w.addGroup()
	} else {
		w.addHost()
	}
}
