//go:build linux

// Package hosttest gives tests a Linux host: the real wrapper under a real shell, rooted in a temporary directory.
//
// A program is what a transport carries to the host, and a script is what the runner then starts there. A test follows
// its script through files: the script sets marks, which the test counts, and waits for files, which the test writes.
// Package confine keeps all these processes apart from the rest of the machine.
package hosttest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/readyhost/readyhost/internal/aws/wait"
	"github.com/readyhost/readyhost/internal/quote"
	"github.com/readyhost/readyhost/internal/testkit/confine"
)

// SSM's limits, which every program and reply must keep to.
const (
	maxProgram = 64000
	maxReply   = 24000
)

// Host is a runner.Transport.
type Host struct {
	// Root stands for the host's "/".
	Root string
	// Dir is for the files of a test's scripts.
	Dir string

	t   *testing.T
	bin string

	// up is locked during a reboot, so that no program starts meanwhile.
	up      sync.RWMutex
	mu      sync.Mutex
	traffic []string
}

// EachShell runs a test in parallel under dash and bash, which are sh on Debian and on Red Hat systems. With
// -short it uses dash alone.
func EachShell(t *testing.T, test func(t *testing.T, host *Host)) {
	t.Parallel()
	shells := []string{"dash", "bash"}
	if testing.Short() {
		shells = shells[:1]
	}
	for _, shell := range shells {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			test(t, New(t, shell))
		})
	}
}

// New returns a host whose sh is the given shell. Its processes end with the test.
func New(t *testing.T, shell string) *Host {
	confine.Require(t)
	h := &Host{Root: t.TempDir(), Dir: t.TempDir(), t: t, bin: t.TempDir()}
	path, err := exec.LookPath(shell)
	h.must(err)
	h.must(os.Symlink(path, filepath.Join(h.bin, "sh")))
	h.Install("systemctl", "echo running")
	openssl, err := exec.LookPath("openssl")
	h.must(err)
	h.Install("openssl", fmt.Sprintf(smallKeys, quote.Shell(openssl)))
	t.Cleanup(h.killAll)
	return h
}

// smallKeys is openssl, except that it makes RSA keys of 2048 bits, which is several times faster.
const smallKeys = `for word; do
	shift
	[ "$word" != rsa_keygen_bits:3072 ] || word=rsa_keygen_bits:2048
	set -- "$@" "$word"
done
exec %s "$@"`

// Uninstall removes a stub, so that programs find the machine's own command.
func (h *Host) Uninstall(name string) { h.must(os.Remove(filepath.Join(h.bin, name))) }

// Install puts a stub command on the PATH of programs. Scripts have a PATH of their own.
func (h *Host) Install(name, script string) {
	// A child writes the file. If this process did, a parallel test's fork could keep it busy.
	write := exec.Command("/bin/sh", "-c", `cat >"$0" && chmod +x "$0"`, filepath.Join(h.bin, name))
	write.Stdin = strings.NewReader("#!/bin/sh\n" + script + "\n")
	h.must(write.Run())
}

// Name is how errors refer to this transport.
func (h *Host) Name() string { return "a pipe" }

// Shell returns the host's sh, ready to read program.
func (h *Host) Shell(ctx context.Context, program string) *exec.Cmd {
	shell := exec.CommandContext(ctx, filepath.Join(h.bin, "sh"), "-s")
	shell.Env = []string{"RH_ROOT=" + h.Root, "PATH=" + h.bin + ":" + os.Getenv("PATH")}
	shell.Stdin = strings.NewReader(program)
	shell.WaitDelay = time.Second
	return shell
}

// Exec runs a program. It fails the test on anything that SSM would refuse, cut or expand, and on an exit code other
// than 0, which SSM may take for a request to reboot.
func (h *Host) Exec(ctx context.Context, program string) (string, error) {
	if len(program) >= maxProgram || strings.Contains(program, "{{") {
		h.t.Errorf("SSM would refuse or expand this program of %d bytes: %.300s", len(program), program)
	}
	var stdout, stderr bytes.Buffer
	shell := h.Shell(ctx, program)
	shell.Stdout, shell.Stderr = &stdout, &stderr
	h.up.RLock()
	err := shell.Start()
	h.up.RUnlock()
	if err == nil {
		err = shell.Wait()
	}
	h.mu.Lock()
	h.traffic = append(h.traffic, program, stdout.String(), stderr.String())
	h.mu.Unlock()
	if stdout.Len() >= maxReply {
		h.t.Errorf("SSM would cut a reply of %d bytes", stdout.Len())
	}
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.Exited() {
		h.t.Errorf("the wrapper exited %d: %s", exit.ExitCode(), &stderr)
		return "", err
	}
	if err != nil {
		return "", &wait.Obstacle{Stage: "pipe", Err: err}
	}
	return stdout.String(), nil
}

// Traffic is every program and reply so far: what SSM's command history would hold.
func (h *Host) Traffic() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.traffic, "\n")
}

// Files maps each file under a directory of the host to its content.
func (h *Host) Files(dir string) map[string]string {
	files := map[string]string{}
	h.must(filepath.WalkDir(filepath.Join(h.Root, dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			files[strings.TrimPrefix(path, h.Root)] = string(content)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return files
}

// Path names a file in Dir.
func (h *Host) Path(name string) string { return filepath.Join(h.Dir, name) }

// Read returns a file in Dir, or nothing if it is not there.
func (h *Host) Read(name string) string {
	content, _ := os.ReadFile(h.Path(name))
	return string(content)
}

// Write makes a file in Dir.
func (h *Host) Write(name, content string) {
	h.must(os.WriteFile(h.Path(name), []byte(content), 0o600))
}

// Mark is a line of script that adds one to Count.
func (h *Host) Mark(name string) string { return fmt.Sprintf("echo >>'%s'\n", h.Path(name)) }

// Count says how often Mark has run.
func (h *Host) Count(name string) int { return len(h.Read(name)) }

// WaitFor is a line of script that waits until the test writes the file.
func (h *Host) WaitFor(name string) string {
	return fmt.Sprintf("until [ -e '%s' ]; do sleep 0.05; done\n", h.Path(name))
}

// AwaitMark waits until Mark has run.
func (h *Host) AwaitMark(name string) {
	h.t.Helper()
	h.Await("the script to reach "+name, func() bool { return h.Count(name) > 0 })
}

// Await polls a condition. Its limit only keeps a broken test from hanging.
func (h *Host) Await(what string, condition func() bool) {
	h.t.Helper()
	for limit := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			h.t.Fatal("gave up waiting for " + what)
		}
	}
}

// Reboot ends the host's processes, empties its /run and makes its records those of an earlier boot.
func (h *Host) Reboot() {
	h.up.Lock()
	defer h.up.Unlock()
	for _, run := range h.runs() {
		h.must(os.WriteFile(filepath.Join(run, "boot"), []byte("an earlier boot\n"), 0o600))
	}
	h.killAll()
	h.must(os.RemoveAll(filepath.Join(h.Root, "run")))
}

func (h *Host) runs() []string {
	paths, err := filepath.Glob(filepath.Join(h.Root, "var/lib/readyhost/*/*"))
	h.must(err)
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.IsDir()
	})
}

func (h *Host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}
