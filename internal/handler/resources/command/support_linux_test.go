package command_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/readyhost/readyhost/internal/handler/cfn"
	"github.com/readyhost/readyhost/internal/handler/resources/command"
	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/testkit/awstest"
	"github.com/readyhost/readyhost/internal/testkit/expect"
	"github.com/readyhost/readyhost/internal/testkit/hosttest"
	"github.com/readyhost/readyhost/internal/transport/runner"
)

// stack holds one command, which runs under the real wrapper.
type stack struct {
	*awstest.Account
	t     *testing.T
	host  *hosttest.Host
	props protocol.Command
	// trouble, if set, may fail a call to the host.
	trouble func(verb string) error

	// follower is the host followerID, in a group.
	follower *hosttest.Host

	// id is the command's logical id, and version the last AttrSecretVersion that it has returned.
	id, version string

	sent     json.RawMessage
	requests int
}

const followerID = "i-0"

func newStack(t *testing.T, script string) *stack {
	t.Parallel()
	// Bash reads a program from a pipe byte by byte, which is slow. A follower has it, and the runner's tests have both.
	s := &stack{Account: awstest.New(t), t: t, host: hosttest.New(t, "dash"), id: "Command"}
	s.props = protocol.Command{Host: protocol.Host{InstanceID: "i-1"}, Timeout: 120}
	s.AddStack(s.host.Unique("stack"), "UPDATE_IN_PROGRESS")
	s.Launch("i-1")
	s.setScript(script)
	return s
}

func text(plain string) protocol.Text { return protocol.Text{{Plain: plain}} }

func (s *stack) setScript(script string) { s.props.Script = text(s.host.Mark("runs") + script) }

func (s *stack) withSecretEnv(value string) {
	s.SetSecret("input", value)
	s.props.SecretEnv = []protocol.SecretVariable{{Name: "SECRET", Secret: "input"}}
}

func (s *stack) withSecretOutput() {
	s.SetSecret("output", "placeholder")
	s.props.OutputSecret = "output"
}

// request makes the next event, with the present properties.
func (s *stack) request(requestType string) *cfn.Request {
	s.requests++
	request := &cfn.Request{
		Type: requestType, StackID: s.host.Unique("stack"), LogicalID: s.id, Started: time.Now(),
		RequestID: fmt.Sprint(s.requests), Delivery: fmt.Sprint(s.requests), OldProperties: s.sent,
	}
	request.Properties, _ = json.Marshal(s.props)
	s.sent = request.Properties
	return request
}

func (s *stack) handleIn(ctx context.Context, request *cfn.Request) (stdout string, err error) {
	connect := func(host *protocol.Host) *runner.Runner {
		if host.InstanceID == followerID {
			return &runner.Runner{Transport: s.follower}
		}
		return &runner.Runner{Transport: s}
	}
	resource := &command.Resource{AWS: s.Clients(), Connect: cfn.GuardHosts(connect)}
	result, err := resource.Handle(ctx, request)
	expect.Equal(s.t, "a new physical id, whose cleanup would run OnDelete", result.PhysicalID, "")
	s.version = result.Data[protocol.AttrSecretVersion]
	stdout, returned := result.Data[protocol.AttrStdout]
	expect.Equal(s.t, "Stdout is returned", returned, s.props.ReturnStdout && request.Type != cfn.Delete)
	return stdout, err
}

func (s *stack) handle(request *cfn.Request) (string, error) {
	return s.handleIn(s.t.Context(), request)
}

func (s *stack) next() *cfn.Request {
	if s.sent == nil {
		return s.request(cfn.Create)
	}
	return s.request(cfn.Update)
}

func (s *stack) succeeds(request *cfn.Request) string {
	s.t.Helper()
	stdout, err := s.handle(request)
	expect.NoError(s.t, err)
	return stdout
}

func (s *stack) deploy() string {
	s.t.Helper()
	return s.succeeds(s.next())
}

// fails returns the reason of the next deploy.
func (s *stack) fails(phrases ...string) string {
	s.t.Helper()
	stdout, err := s.handle(s.next())
	expect.Error(s.t, err, phrases...)
	expect.Equal(s.t, "stdout of a failure", stdout, "")
	return err.Error()
}

func (s *stack) rollBackTo(old protocol.Command) (string, error) {
	s.props = old
	request := s.next()
	request.RollingBack = true
	return s.handle(request)
}

func (s *stack) wantRuns(want int) {
	s.t.Helper()
	expect.Equal(s.t, "runs", s.host.Count("runs"), want)
}

func (s *stack) wantPasswordNowhere() {
	s.t.Helper()
	expect.Lacks(s.t, s.host.Traffic()+fmt.Sprint(s.host.Files("")), password)
}

var errGone = errors.New("i-1 is terminated")

func (s *stack) Name() string { return s.host.Name() }

func (s *stack) Exec(ctx context.Context, program string) (string, error) {
	if s.trouble != nil {
		_, verb, _ := strings.Cut(program, "RH_VERB='")
		verb, _, _ = strings.Cut(verb, "'")
		if err := s.trouble(verb); err != nil {
			return "", err
		}
	}
	return s.host.Exec(ctx, program)
}

func goneAt(when string) func(string) error {
	return func(verb string) error {
		if verb == when {
			return errGone
		}
		return nil
	}
}
