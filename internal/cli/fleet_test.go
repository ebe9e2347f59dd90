package cli

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/readyhost/readyhost/internal/cli/report"
	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/testkit/awstest"
	"github.com/readyhost/readyhost/internal/testkit/expect"
	"github.com/readyhost/readyhost/internal/testkit/sshtest"
)

// This file has the hosts and groups that check, stop and start are tried on. All are in the stack Demo.

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(report.LogHandler{}))
	os.Exit(m.Run())
}

// onFakeClock runs a test whose waits take no time.
func onFakeClock(t *testing.T, test func(*cloud)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newCloud(t)) })
}

const (
	userScript = "the user's script"
	// scriptTime is how long that script takes.
	scriptTime = 10 * time.Second
)

// machine is an instance with a stand-in for the runner's wrapper.
type machine struct {
	*awstest.Instance
	// fault makes the user's script fail with that on stderr.
	fault string
	// scripts has each one that was started.
	scripts []string
	// upload is the files of the next run, of which the second is its script.
	upload string
}

var (
	requestVerb = regexp.MustCompile(`VERB ?= ?'?(\w+)`)
	requestData = regexp.MustCompile(`DATA ?= ?'`)
)

func (m *machine) answer(program string) awstest.Result {
	var result awstest.Result
	fields := "state=ok"
	verb := requestVerb.FindStringSubmatch(program)[1]
	if verb == "put" || verb == "start" {
		data, _, _ := strings.Cut(program[requestData.FindStringIndex(program)[1]:], "'")
		m.upload += data
	}
	if verb == "start" {
		decoded, _ := base64.StdEncoding.DecodeString(strings.Split(m.upload, ",")[1])
		m.upload = ""
		script := string(decoded)
		m.scripts = append(m.scripts, script)
		encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
		fields = "state=succeeded size=0"
		if strings.Contains(script, userScript) {
			result.Takes = scriptTime
			if m.fault != "" {
				fields = "state=failed exit=7 stderr=" + encode(m.fault)
			}
		} else if strings.Contains(script, "tail the.log") {
			fields = "state=failed exit=1 stdout=" + encode("\x1b[31mthe log's end")
		}
	}
	result.Stdout = "readyhost-begin\nuptime=1,100 " + fields + "\nreadyhost-end\n"
	return result
}

func (m *machine) runs() int {
	return len(slices.DeleteFunc(slices.Clone(m.scripts), func(s string) bool { return !strings.Contains(s, userScript) }))
}

func (c *cloud) equip(instance *awstest.Instance) *machine {
	m := &machine{Instance: instance}
	instance.Agent = ssmtypes.PingStatusOnline
	instance.Run = m.answer
	instance.Type = "t4g.small"
	c.InstanceTypes["t4g.small"] = awstest.InstanceType{}
	c.InstanceTypes["m7gd.large"] = awstest.InstanceType{NVMe: "required"}
	return m
}

func usualCheck() protocol.Ready {
	return protocol.Ready{
		Script: protocol.Text{{Plain: userScript}}, Diagnose: protocol.Text{{Plain: "tail the.log"}}, Timeout: 600,
	}
}

// addEvent adds the stack's newest event.
func (c *cloud) addEvent(logicalID, status string, properties any) {
	s := c.stack("Demo")
	event := cfntypes.StackEvent{
		EventId: aws.String(fmt.Sprint(len(s.Events))), Timestamp: aws.Time(time.Now()),
		LogicalResourceId: &logicalID, ResourceStatus: cfntypes.ResourceStatus(status),
	}
	if logicalID == "Demo" {
		event.PhysicalResourceId = &s.ID
	}
	if properties != nil {
		encoded, err := json.Marshal(properties)
		expect.NoError(c.t, err)
		event.ResourceProperties = aws.String(string(encoded))
	}
	s.Events = slices.Insert(s.Events, 0, event)
}

func (c *cloud) addCheck(name string, check protocol.Ready) {
	c.add("Demo", resource{logicalID: name + "Ready1111", kind: protocol.ReadyType, physicalID: "ready"})
	c.addEvent(name+"Ready1111", "CREATE_COMPLETE", check)
}

// checkedHost adds a running host that passes its check over SSM.
func (c *cloud) checkedHost(name string) *machine {
	m := c.equip(c.host("Demo", protocol.Target{Name: name}, sshtest.Key{}))
	m.Tags[protocol.StackTag] = "arn:aws:cloudformation:eu-west-1:1:stack/Demo/0123"
	c.addCheck(name, usualCheck())
	return m
}

// behind is the route through a bastion.
func behind(bastionID string) protocol.Host {
	return protocol.Host{SSH: &protocol.SSH{Bastion: &protocol.Host{InstanceID: bastionID, SSH: &protocol.SSH{}}}}
}

// fleet is a group, which follows its desired capacity once a test calls scale.
type fleet struct {
	*awstest.Group
	c        *cloud
	settings protocol.Group
	machines []*machine
	// transit is how long a host takes to come or to go.
	transit time.Duration
	// onLaunch, if set, stands in for a launch.
	onLaunch func()
}

// group adds a group that has its desired hosts in service.
func (c *cloud) group(name string, least, desired, most int, adjust ...func(*protocol.Group)) *fleet {
	f := &fleet{c: c, transit: time.Minute, settings: protocol.Group{Ready: new(usualCheck())}}
	f.settings.Ref.Key = "key-" + name
	f.settings.Timeout = 600
	for _, change := range adjust {
		change(&f.settings)
	}
	c.add("Demo", resource{name + "EventsTick0A1B", "AWS::Events::Rule", "rule", map[string]any{
		protocol.TargetKey: protocol.Target{Name: name, Prefix: name}, protocol.GroupMetadataKey: f.settings,
	}})
	size := awstest.GroupSettings{TemplateID: "lt-1", Min: least, Desired: desired, Max: most}
	f.Group = c.AddGroup(name, size, map[string]string{protocol.GroupTag: f.settings.Ref.Key})
	for range desired {
		f.launch(astypes.LifecycleStateInService)
	}
	return f
}

func (f *fleet) launch(state astypes.LifecycleState) *awstest.Member {
	m := f.c.equip(f.c.Launch(fmt.Sprint("i-", f.Name, len(f.machines)+1)))
	m.Launched = time.Now()
	f.machines = append(f.machines, m)
	return f.Add(m.Instance, state)
}

// present counts the hosts that have not left.
func (f *fleet) present() int {
	return len(slices.DeleteFunc(slices.Clone(f.Members), func(m *awstest.Member) bool { return m.Lifecycle == "" }))
}

// scale plays Auto Scaling and the handler.
func (f *fleet) scale() {
	f.c.After(5*time.Second, func() {
		var live []*awstest.Member
		for _, member := range f.Members {
			if member.Lifecycle != "" && member.Lifecycle != astypes.LifecycleStateTerminatingWait {
				live = append(live, member)
			}
		}
		switch {
		case len(live) > f.Desired:
			live[0].Lifecycle = astypes.LifecycleStateTerminatingWait
			f.c.After(f.transit, func() {
				live[0].Lifecycle = ""
				live[0].State = awstest.Terminated
			})
		case len(live) < f.Desired && f.onLaunch != nil:
			f.onLaunch()
		case len(live) < f.Desired:
			f.NoteLaunch("")
			member := f.launch(astypes.LifecycleStatePendingWait)
			f.c.After(f.transit, func() {
				if member.Lifecycle == astypes.LifecycleStatePendingWait {
					member.Lifecycle = astypes.LifecycleStateInService
				}
			})
		}
		f.scale()
	})
}

// changes lists the calls so far that change something in AWS.
func (c *cloud) changes() string {
	isHarmless := func(action string) bool {
		return action == "SendCommand" || (&awstest.Call{Action: ":" + action}).IsRead()
	}
	return strings.Join(slices.DeleteFunc(c.Actions(), isHarmless), " ")
}
