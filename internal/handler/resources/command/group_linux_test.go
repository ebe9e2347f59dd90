package command_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/readyhost/readyhost/internal/protocol"
	"github.com/readyhost/readyhost/internal/testkit/expect"
	"github.com/readyhost/readyhost/internal/testkit/hosttest"
)

// newGroupStack returns a stack whose own host is the oldest of two, and the other one.
func newGroupStack(t *testing.T) (*stack, *hosttest.Host) {
	s := newStack(t, "")
	s.props.Host.InstanceID = ""
	s.props.Group = &protocol.GroupRef{Key: "web", Count: 2}
	hostGroup{{id: followerID}, {id: "i-1", age: time.Hour}}.putIn(s.Account)
	s.follower = hosttest.New(t, "bash")
	return s, s.follower
}

// byHost is a script that prints the version and the directory of its run, which tells the hosts apart.
func byHost(version string) string { return `printf '%s %s' "` + version + `" "$0"` }

func TestAGroupsSecretIsTheOldestHostsOutputAndARollbackRestoresIt(t *testing.T) {
	s, follower := newGroupStack(t)
	s.withSecretEnv(password)
	s.withSecretOutput()
	s.setScript(byHost("old $SECRET"))
	s.deploy()
	old := s.props
	value := s.Secret("output")
	expect.Contains(t, value, "old "+password, s.host.Root)

	s.setScript(byHost("new $SECRET"))
	s.deploy()
	expect.Contains(t, s.Secret("output"), "new ")
	expect.Equal(t, "versions written", s.Count("PutSecretValue"), 2)

	_, err := s.rollBackTo(old)
	expect.NoError(t, err)
	expect.Equal(t, "the secret after the rollback", s.Secret("output"), value)
	s.wantRuns(4)
	s.wantPasswordNowhere()
	expect.Lacks(t, follower.Traffic()+fmt.Sprint(follower.Files("")), password)
}

func TestAGroupsSecretComesFromTheNextHostIfTheOldestGoesBeforeItIsStored(t *testing.T) {
	s, follower := newGroupStack(t)
	s.withSecretOutput()
	s.setScript(byHost("output"))
	ctx, endInvocation := context.WithCancel(t.Context())
	defer endInvocation()
	s.trouble = func(string) error {
		follower.Await(
			"the follower's success", func() bool { return strings.Contains(follower.Traffic(), "state=succeeded") },
		)
		return nil
	}
	s.Before("PutSecretValue", 1, endInvocation)
	s.Fail("PutSecretValue", "ThrottlingException", 1)
	request := s.next()
	_, err := s.handleIn(ctx, request)
	expect.Error(t, err, "PutSecretValue")

	hostGroup{{id: followerID, age: time.Hour}, {id: "i-2"}}.putIn(s.Account)
	s.succeeds(request)
	expect.Contains(t, s.Secret("output"), "output "+follower.Root)
}

func TestAGroupsRollbackRunsNothingAndReturnsTheRecordedOutput(t *testing.T) {
	s, follower := newGroupStack(t)
	s.props.ReturnStdout = true
	s.setScript(byHost("old"))
	want := s.deploy()
	old := s.props
	expect.Contains(t, want, "old "+s.host.Root)
	s.setScript(`case $0 in '` + follower.Root + `'*) exit 3 ;; esac`)
	s.fails("failed on 1 of 2 hosts: "+followerID, "exit 3")

	got, err := s.rollBackTo(old)
	expect.NoError(t, err)
	expect.Equal(t, "stdout in the rollback", got, want)
	s.wantRuns(4)
}
