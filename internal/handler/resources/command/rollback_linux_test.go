package command_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/testkit/awstest"
	"github.com/readyhost/readyhost/internal/testkit/expect"
	"github.com/readyhost/readyhost/internal/testkit/hosttest"
)

// showStdout does what CloudFormation does to the command's memory after each of its successes.
func (s *stack) showStdout(stdout string) {
	if s.Parameters["memory"] == "" {
		s.Parameters["memory"] = "none"
	}
	s.shown().Resource("CommandMemory").ResourceState = awstest.ResourceState{
		Status: "CREATE_COMPLETE", PhysicalID: "memory",
		Metadata: fmt.Sprintf(`{"readyhost:stdout": %q}`, base64.StdEncoding.EncodeToString([]byte(stdout))),
	}
}

func TestARollbackReturnsTheEarlierStdoutWithoutTheHost(t *testing.T) {
	for name, value := range map[string]string{"empty": "", "awkward": "{{{x}}} <é>\n" + strings.Repeat("x", 3500)} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, "")
			s.host.Write("value", value)
			s.setScript("cat " + s.host.Path("value"))
			s.props.ReturnStdout = true
			s.showStdout(s.deploy())
			old := s.props

			s.host.Write("value", "from the new host")
			s.props.Host.InstanceID = "i-2"
			request := s.next()
			s.showStdout(s.succeeds(request))
			s.succeeds(request)

			s.trouble = goneAt("recall")
			stdout, err := s.rollBackTo(old)
			expect.NoError(t, err)
			expect.Equal(t, "stdout in the rollback", stdout, value)
			old.Timeout++
			_, err = s.rollBackTo(old)
			expect.Error(t, err, errGone.Error())
		})
	}
}

func TestAWriterNamesEachVersionAndARollbackRestoresItWithoutTheHost(t *testing.T) {
	s := newStack(t, "echo old")
	s.withSecretOutput()
	s.deploy()
	s.showStdout("")
	s.props.ReturnVersion = true
	s.deploy()
	s.wantRuns(1)
	old, first := s.props, s.version

	s.setScript("echo new")
	s.deploy()
	expect.Equal(t, "there is a new version", first != "" && s.version != "" && s.version != first, true)
	s.trouble = goneAt("recall")
	_, err := s.rollBackTo(old)
	expect.NoError(t, err)
	expect.Equal(t, "the secret after the rollback", s.Secret("output"), "old\n")
	expect.Equal(t, "its version", s.version, first)
}

// renew writes the input secret as its writer would, and names the version in the properties.
func (s *stack) renew(value string) {
	version := protocol.Digest(value)
	input := &secretsmanager.PutSecretValueInput{
		SecretId: new("input"), SecretString: &value, ClientRequestToken: &version,
	}
	_, err := s.PutSecretValue(s.t.Context(), input)
	expect.NoError(s.t, err)
	s.readsVersion(version)
}

func (s *stack) readsVersion(version string) {
	s.props.SecretEnv = []protocol.SecretVariable{{Name: "SECRET", Secret: "input", Version: version}}
}

func TestAReaderRunsAgainWithEachVersionButNotWhenTrackingBegins(t *testing.T) {
	s := newStack(t, "")
	s.setScript(`echo -n "$SECRET," >>` + s.host.Path("seen") + "; wc -c <" + s.host.Path("runs"))
	s.props.ReturnStdout = true
	s.withSecretEnv("first")
	s.deploy()
	s.readsVersion("initial")
	s.deploy()
	s.props.Timeout++
	expect.Equal(t, "stdout once tracking has begun", s.deploy(), "1")
	old := s.props
	rollBack := func() {
		t.Helper()
		stdout, err := s.rollBackTo(old)
		expect.NoError(t, err)
		expect.Equal(t, "stdout in the rollback", stdout, "1")
	}

	s.renew("second")
	expect.Equal(t, "stdout with a new version", s.deploy(), "2")
	s.SetSecret("input", "first")
	rollBack()
	expect.Equal(t, "what it has seen after both rolled back", s.host.Read("seen"), "first,second,first,")

	s.renew("never sent")
	s.next()
	s.SetSecret("input", "first")
	rollBack()

	s.renew("third")
	s.deploy()
	rollBack()
	expect.Equal(t, "what it has seen after it alone rolled back", s.host.Read("seen"), "first,second,first,third,")
}

func TestTheStartOfTrackingRunsNothingOnAHostThatTheGroupHasLaunchedSince(t *testing.T) {
	s, _ := newGroupStack(t)
	s.withSecretEnv("first")
	s.next() // It ran on hosts that are gone.
	s.readsVersion("initial")
	s.deploy()
	s.wantRuns(0)
	s.renew("second")
	s.deploy()
	s.wantRuns(2)
}

func TestTheStartOfTrackingRunsNothingOnANewFollowerWhileTheLeaderHasTheOutput(t *testing.T) {
	s, _ := newGroupStack(t)
	s.props.ReturnStdout = true
	s.withSecretEnv("first")
	s.deploy()
	s.follower = hosttest.New(t, "bash")
	s.readsVersion("initial")
	s.deploy()
	s.wantRuns(2)
}

func TestANewServiceTimeoutRunsNothingOnAHostThatTheGroupHasLaunchedSince(t *testing.T) {
	s, _ := newGroupStack(t)
	s.setScript("true")
	s.next() // It ran on hosts that are gone.
	update := func(old, now string) {
		request := s.next()
		request.OldProperties = append([]byte(`{"ServiceTimeout":"`+old+`",`), request.OldProperties[1:]...)
		request.Properties = append([]byte(`{"ServiceTimeout":"`+now+`",`), request.Properties[1:]...)
		s.succeeds(request)
	}
	update("2700", "3600")
	s.wantRuns(0)
	// After --no-rollback, an update with no change is the next attempt.
	update("3600", "3600")
	s.wantRuns(2)
}
