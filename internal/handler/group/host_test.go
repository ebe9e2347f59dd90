package group_test

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/readyhost/readyhost/internal/aws/wait"
	"github.com/readyhost/readyhost/internal/testkit/expect"
)

func (h *host) wantResults(want string) {
	h.w.t.Helper()
	expect.Equal(h.w.t, "the results of the hooks of "+h.ID, strings.Join(h.HookResults, " "), want)
}

// ran returns the one run of a script.
func (h *host) ran(script string) *run {
	h.w.t.Helper()
	var found []*run
	for _, r := range h.runs {
		if r.script == script {
			found = append(found, r)
		}
	}
	if len(found) != 1 {
		h.w.t.Fatalf("%s ran %d times on %s, want once", script, len(found), h.ID)
	}
	return found[0]
}

func (h *host) Name() string { return "a fake" }

func (h *host) Exec(ctx context.Context, program string) (string, error) {
	request := map[string]string{}
	variables, _, _ := strings.Cut(program, "RH_WINDOW=")
	for line := range strings.Lines(variables) {
		name, quoted, _ := strings.Cut(line, "=")
		request[strings.TrimPrefix(name, "RH_")] = strings.Trim(quoted, "'\n")
	}
	r, err := h.join(request)
	if err != nil {
		return "", err
	}
	if !wait.Sleep(ctx, min(time.Until(r.ends), 25*time.Second)) {
		return "", ctx.Err()
	}
	h.w.Lock()
	defer h.w.Unlock()
	answer := "state=running"
	if !time.Now().Before(r.ends) {
		r.isTold = true
		answer = "state=" + r.state + "\nsize=0\nstderr=" + base64.StdEncoding.EncodeToString([]byte(r.message))
	}
	return "readyhost-begin\n" + answer + "\nreadyhost-end\n", nil
}

// join starts a run unless the host has a record of it.
func (h *host) join(request map[string]string) (*run, error) {
	h.w.Lock()
	defer h.w.Unlock()
	known := h.runs[request["RUN"]]
	switch {
	case h.Reclaimed:
		return nil, errors.New(h.ID + " is terminated")
	case h.refuses:
		return nil, errors.New("the host key is wrong")
	case h.isSilent:
		return nil, &wait.Obstacle{Stage: "SSM", Err: errors.New("the agent is offline")}
	case request["VERB"] == "start" && request["KIND"] == "periodic" && known != nil && known.isTold:
	case known != nil:
		return known, nil
	case request["VERB"] != "start":
		return nil, errors.New("asked about a run that never started")
	}
	r := &run{began: time.Now(), state: "succeeded"}
	for field := range strings.SplitSeq(request["DATA"], ",") {
		file, err := base64.StdEncoding.DecodeString(field)
		if err != nil {
			return nil, err
		}
		r.files += string(file)
	}
	for _, script := range []string{ready, onLaunch, onTerminate} {
		if strings.Contains(r.files, script) {
			r.script = script
		}
	}
	limit, err := time.ParseDuration(request["SECONDS"] + "s")
	r.ends = r.began.Add(min(limit, h.takes[r.script]))
	r.message = h.fails[r.script]
	if r.message != "" {
		r.state = "failed\nexit=1"
	}
	if h.takes[r.script] > limit {
		r.state = "timeout"
	}
	h.runs[request["RUN"]] = r
	return r, err
}
