//go:build unix

package main

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"
)

// process is a running foo-controller.
type process struct {
	t       testing.TB
	cmd     *exec.Cmd
	logFile string
	exited  chan struct{}
}

type logLine struct{ Level, Msg, Err, URL, Paths string }

func start(t testing.TB, config *rest.Config, args ...string) *process {
	t.Helper()
	p := &process{t: t, logFile: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.logFile)
	check(t, err)
	defer log.Close()
	p.cmd = exec.Command(binary, append([]string{
		"--kubeconfig", kubeconfig(t, config), "--logging-format=json",
		"--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=127.0.0.1:0",
	}, args...)...)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	check(t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // exitCode tells.
	}()
	t.Cleanup(func() {
		_ = p.cmd.Process.Kill() // It may have exited.
		<-p.exited
		if t.Failed() {
			text, _ := os.ReadFile(p.logFile)
			t.Logf("the log of %v:\n%s", args, text)
		}
	})
	return p
}

func (c *cluster) start(config *rest.Config, args ...string) *process {
	c.t.Helper()
	return start(c.t, config, append(args, "--namespace", c.namespace)...)
}

// log fails the test for a line that is not JSON, as one of klog's would be.
func (p *process) log() (lines []logLine) {
	p.t.Helper()
	text, err := os.ReadFile(p.logFile)
	check(p.t, err)
	for line := range strings.Lines(string(text)) {
		var parsed logLine
		if !strings.HasSuffix(line, "\n") {
			break
		}
		if err := json.Unmarshal([]byte(line), &parsed); err != nil {
			p.t.Fatalf("a line of the log is not JSON: %s", line)
		}
		lines = append(lines, parsed)
	}
	return lines
}

func (p *process) awaitLog(what string, match func(logLine) bool) (found logLine) {
	p.t.Helper()
	await(p.t, what+" in the log", func() bool {
		lines := p.log()
		i := slices.IndexFunc(lines, match)
		if i >= 0 {
			found = lines[i]
		}
		return i >= 0
	})
	return found
}

func (p *process) awaitMessage(message string) {
	p.t.Helper()
	p.awaitLog(message, func(l logLine) bool { return strings.HasPrefix(l.Msg, message) })
}

func (p *process) signal(s syscall.Signal) { check(p.t, p.cmd.Process.Signal(s)) }

func (p *process) exitCode() int {
	p.t.Helper()
	await(p.t, "the process to exit", func() bool {
		select {
		case <-p.exited:
			return true
		default:
			return false
		}
	})
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	if code := p.exitCode(); code != 0 {
		p.t.Fatalf("exit code %d after SIGTERM, want 0", code)
	}
}

func (p *process) get(path, token string) (code int, body string) {
	p.t.Helper()
	url := p.awaitLog("the address of "+path, func(l logLine) bool { return strings.Contains(l.Paths, path) }).URL
	req, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, url+path, nil)
	check(p.t, err)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	// The certificate is self-signed.
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	resp, err := transport.RoundTrip(req)
	check(p.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(p.t, err)
	return resp.StatusCode, string(text)
}

// metric returns the value of a series, or -1.
func (p *process) metric(series string) float64 {
	p.t.Helper()
	_, text := p.get("/metrics", "")
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, series+" "); ok {
			n, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
			check(p.t, err)
			return n
		}
	}
	return -1
}

func (p *process) leads() bool {
	return p.metric(`leader_election_master_status{name="foo-controller"}`) == 1
}
