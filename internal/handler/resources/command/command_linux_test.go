package command_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/testkit/expect"
)

func TestACommandRunsAgainOnlyWhenItsScriptEnvTriggersOrHostChange(t *testing.T) {
	s := newStack(t, "")
	script := `echo "run $(wc -c <` + s.host.Path("runs") + `)"`
	s.setScript(script)
	s.deploy()
	runs := 1
	for _, step := range []struct {
		name   string
		reruns bool
		edit   func(*protocol.Command)
	}{
		{"a new use of Stdout", false, func(p *protocol.Command) { p.ReturnStdout = true }},
		{"Timeout", false, func(p *protocol.Command) { p.Timeout++ }},
		{"Retry", false, func(p *protocol.Command) { p.Retry = true }},
		{"OnDelete", false, func(p *protocol.Command) { p.OnDelete = text("true") }},
		{"the transport", false, func(p *protocol.Command) { p.Host.SSH = &protocol.SSH{} }},
		{
			"the script's encoding", false,
			func(p *protocol.Command) { p.Script = protocol.Text{{Base64: []byte(p.Script.String())}} },
		},
		{"the script", true, func(*protocol.Command) { s.setScript(script + "\n") }},
		{"the earlier script", true, func(*protocol.Command) { s.setScript(script) }},
		{"a variable", true, func(p *protocol.Command) { p.Env = []protocol.Variable{{Name: "A"}} }},
		{"its value", true, func(p *protocol.Command) { p.Env[0].Value = text("b") }},
		{"a trigger", true, func(p *protocol.Command) { p.Triggers = []protocol.Text{text("1")} }},
		{"the host", true, func(p *protocol.Command) { p.Host.InstanceID = "i-2" }},
	} {
		step.edit(&s.props)
		if step.reruns {
			runs++
		}
		request := s.next()
		for range 2 {
			expect.Equal(t, "after "+step.name, s.succeeds(request), fmt.Sprint("run ", runs))
		}
	}
	s.wantRuns(runs)
}

func TestAFailureExplainsItselfAndTheSameCommandCanBeDeployedAgain(t *testing.T) {
	s := newStack(t, "")
	s.setScript("echo out; echo err >&2; [ -e " + s.host.Path("fixed") + " ] || exit 194")
	s.fails("the command on i-1", "Script failed, exit 194", "stdout:\n  out", "stderr:\n  err")
	s.host.Write("fixed", "")
	s.deploy()
	s.wantRuns(2)
}

func TestATimeoutAndARebootComeWithTheirFixes(t *testing.T) {
	s := newStack(t, "sleep 100")
	failed := make(chan error)
	go func() {
		_, err := s.handle(s.next())
		failed <- err
	}()
	s.host.AwaitMark("runs")
	s.host.Reboot()
	expect.Error(t, <-failed, "the host rebooted", "set Retry")
	s.props.Timeout = 2
	s.fails("timed out", "Its Timeout is 2s")
}

func TestARollbackRunsNothingAndReturnsTheRecordedOutput(t *testing.T) {
	s := newStack(t, `printf ' old\n\n'`)
	s.props.ReturnStdout = true
	expect.Equal(t, "stdout", s.deploy(), " old")
	old := s.props
	s.setScript("exit 1")
	s.fails("exit 1")
	stdout, err := s.rollBackTo(old)
	expect.NoError(t, err)
	expect.Equal(t, "stdout in the rollback", stdout, " old")

	old.Triggers = []protocol.Text{text("never run")}
	_, err = s.rollBackTo(old)
	expect.Error(t, err, "no record")
	old.ReturnStdout = false
	s.trouble = goneAt("recall")
	_, err = s.rollBackTo(old)
	expect.NoError(t, err)
	s.wantRuns(2)
}

func TestStdoutThatCannotBeCarriedFailsAndIsNeverCut(t *testing.T) {
	s := newStack(t, "head -c 3000 /dev/zero | tr '\\0' x")
	s.props.ReturnStdout = true
	expect.Equal(t, "stdout", s.deploy(), strings.Repeat("x", 3000))
	s.setScript(`printf '\377'`)
	s.fails("not UTF-8")
	s.setScript("yes | head -c 100000")
	s.fails("100000 bytes", "SecretOutput")
	s.props.ReturnStdout = false
	s.deploy()
}

func TestAValueThatNoEnvironmentCanHoldIsRefusedBeforeAnythingRuns(t *testing.T) {
	s := newStack(t, "")
	s.withSecretEnv("a\x00b")
	s.fails("SECRET holds a NUL")
	s.props.SecretEnv[0].Secret = "missing"
	// A missing secret is waited for, since it may be new.
	synctest.Test(t, func(t *testing.T) {
		_, err := s.handleIn(t.Context(), s.next())
		expect.Error(t, err, "SecretEnv SECRET cannot be read from missing")
	})
	s.props.SecretEnv = nil
	s.props.Env = []protocol.Variable{{Name: "BIG", Value: text(strings.Repeat("x", 128<<10))}}
	s.fails("BIG", "Split")
	s.props.Host.Windows = true
	for _, value := range []string{
		strings.Repeat("x", protocol.MaxWindowsEnvValue+1), strings.Repeat("🚀", protocol.MaxWindowsEnvValue/2+1),
	} {
		s.props.Env[0].Value = text(value)
		s.fails("BIG", "Windows")
	}
	expect.Equal(t, "traffic", len(s.host.Traffic()), 0)
}

func TestAScriptStopsAtAFailedStepOrPipeAndNamesItsLine(t *testing.T) {
	s := newStack(t, "")
	after := s.host.Mark("after")
	s.setScript("false\n" + after)
	s.fails("Script failed, exit 1, at line 2: false", `end it with "|| true"`)
	s.setScript("ls /missing | cat\n" + after)
	s.fails("at line 2: ls /missing | cat")
	s.withSecretEnv(`{"password": "` + password + `"}`)
	s.setScript("false " + password + "\n" + after)
	expect.Lacks(t, s.fails("at line 2: false ***"), password)
	expect.Equal(t, "steps after a failed one", s.host.Count("after"), 0)

	s.props.Script = text("#!/bin/bash\nfalse\n" + after)
	s.deploy()
	expect.Equal(t, "steps after a failed one, with a #! line", s.host.Count("after"), 1)
}

func TestADeployThatReusesARequestIdAfterARollbackRunsAgain(t *testing.T) {
	s := newStack(t, "echo old")
	s.withSecretOutput()
	s.deploy()
	old := s.props
	for range 2 {
		s.setScript("echo new")
		request := s.next()
		request.RequestID = "reused"
		s.succeeds(request)
		expect.Equal(t, "the secret", s.Secret("output"), "new\n")
		_, err := s.rollBackTo(old)
		expect.NoError(t, err)
	}
	s.wantRuns(3)
}
