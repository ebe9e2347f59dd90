package readiness

import (
	"context"
	"encoding/base64"
	"errors"
	"testing"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/testkit/awstest"
	"github.com/readyhost/readyhost/internal/testkit/expect"
	"github.com/readyhost/readyhost/internal/testkit/hosttest"
	"github.com/readyhost/readyhost/internal/transport/runner"
)

func scripted(script string) *protocol.Ready {
	return &protocol.Ready{
		Host: protocol.Host{InstanceID: "i-1"}, SkipBoot: true, Timeout: 120, Strict: "true",
		Script: protocol.Text{{Plain: script}}, Diagnose: protocol.Text{{Plain: "echo diagnosed"}},
	}
}

func direct(host *hosttest.Host) Direct { return Direct{Runner: &runner.Runner{Transport: host}} }

func wantNoRecords(t *testing.T, host *hosttest.Host) {
	t.Helper()
	expect.Equal(t, "the files that are left", len(host.Files("var/lib/readyhost")), 0)
}

func TestOnceTriesOnceAndAwaitUntilItPassesAndNeitherLeavesARecord(t *testing.T) {
	hosttest.EachShell(t, func(t *testing.T, host *hosttest.Host) {
		props := scripted(host.Mark("runs") + "test $(wc -c <" + host.Path("runs") + ") -ge 3")
		err := Once(t.Context(), direct(host), props, "first")
		expect.Error(t, err, "Readiness.Script failed, exit 1, at line 2", "diagnosed")
		expect.Equal(t, "whether it counts as unreached", errors.As(err, new(Unreached)), false)
		expect.Equal(t, "runs", host.Count("runs"), 1)
		wantNoRecords(t, host)

		expect.NoError(t, Await(t.Context(), direct(host), props, "second"))
		expect.Equal(t, "runs", host.Count("runs"), 3)
		wantNoRecords(t, host)
	})
}

func TestAVisitDoesNotStopAnotherAndAnInterruptedOneEndsItsScript(t *testing.T) {
	t.Parallel()
	host := hosttest.New(t, "dash")
	ctx, interrupt := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		// Its sleep may get the signal first, which would end a strict script before the trap could run.
		script := "set +e; trap 'echo >" + host.Path("ended") + "' TERM\n" + host.Mark("begun") + host.WaitFor("never")
		done <- Await(ctx, direct(host), scripted(script), "slow")
	}()
	host.AwaitMark("begun")
	expect.NoError(t, Once(t.Context(), direct(host), scripted("true"), "quick"))
	expect.Equal(t, "signals after another visit", host.Count("ended"), 0)
	interrupt()
	expect.Equal(t, "whether it counts as unreached", errors.As(<-done, new(Unreached)), true)
	expect.Equal(t, "signals after the interruption", host.Count("ended"), 1)
	wantNoRecords(t, host)
}

func TestAVisitFailsAHostThatLacksAMount(t *testing.T) {
	t.Parallel()
	host := hosttest.New(t, "dash")
	props := scripted(host.Mark("runs"))
	props.Disks = []protocol.Disk{{MountPath: "/proc"}, {MountPath: host.Dir}}
	err := Once(t.Context(), direct(host), props, "first")
	expect.Error(t, err, host.Dir+" is not mounted")
	expect.Lacks(t, err.Error(), "/proc is not")
	props.Disks = props.Disks[:1]
	expect.NoError(t, Once(t.Context(), direct(host), props, "second"))
	expect.Equal(t, "runs", host.Count("runs"), 1)
}

func TestAVisitKeepsAGroupsSecretsOutOfItsErrorAndTheCommandHistory(t *testing.T) {
	t.Parallel()
	const password = "correct-horse-battery"
	account := awstest.New(t)
	account.SetSecret("secret", password)
	host := hosttest.New(t, "dash")
	host.Write("log", "cannot use "+password)
	props := scripted("cat " + host.Path("log") + " >&2; false")
	props.Diagnose = protocol.Text{{Plain: "cat " + host.Path("log")}}
	props.Secrets = []protocol.SecretVariable{{Name: "TOKEN", Secret: "secret"}}
	visited := direct(host)
	visited.Secrets = account.Clients().Secrets

	err := Once(t.Context(), visited, props, "first")
	expect.Error(t, err, "Readiness.Script failed", "printed:\n  cannot use ***")
	expect.Lacks(t, err.Error()+host.Traffic(), password, base64.StdEncoding.EncodeToString([]byte(host.Read("log"))))
	wantNoRecords(t, host)
	expect.Equal(t, "the files that are left in memory", len(host.Files("run/readyhost")), 0)

	props.Secrets[0].Secret = "deleted"
	err = Once(t.Context(), visited, props, "second")
	expect.Error(t, err, "Readiness.Script failed", "the secrets to mask in it cannot be read")
	expect.Lacks(t, err.Error(), password)
}
