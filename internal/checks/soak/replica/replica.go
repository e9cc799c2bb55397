//go:build linux

// Package replica runs the Foo controller as a process, and reads its log and its metrics.
package replica

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"

	"k8s.io/apimachinery/pkg/types"
)

// Replica is a series of processes, one at a time, that share a log.
type Replica struct {
	// Log is the path of a file. A process writes each line there before it goes
	// on, so a SIGKILL takes back nothing that it has told.
	Log     string
	Command []string
	// Died is called if a process ends by itself.
	Died func(error)

	now *process
}

type process struct {
	cmd       *exec.Cmd
	logOffset int64
	url       string
	doomed    atomic.Bool
	exited    chan struct{}
}

// Start starts a process, which the kernel kills if this program ends.
func (r *Replica) Start() error {
	log, err := os.OpenFile(r.Log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if _, err := log.WriteString("\n"); err != nil { // The last process may have died within a line.
		return err
	}
	info, err := log.Stat()
	if err != nil {
		return err
	}
	p := &process{cmd: exec.Command(r.Command[0], r.Command[1:]...), logOffset: info.Size(), exited: make(chan struct{})}
	p.cmd.Args = append(p.cmd.Args, "--logging-format=json", "--metrics-bind-address=127.0.0.1:0", "--profiling")
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	started := make(chan error)
	go func() {
		defer close(p.exited)
		runtime.LockOSThread() // Pdeathsig goes by the thread that started the child.
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		if started <- err; err != nil {
			return
		}
		if _ = p.cmd.Wait(); !p.doomed.Load() {
			r.Died(fmt.Errorf("a replica ended by itself, with %v; see %s", p.cmd.ProcessState, r.Log))
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	r.now = p
	return nil
}

// Signal sends s, and does not wait.
func (r *Replica) Signal(s syscall.Signal) error {
	if s == syscall.SIGTERM || s == syscall.SIGKILL {
		r.now.doomed.Store(true)
	}
	return r.now.cmd.Process.Signal(s)
}

// Exit returns how the process ended, or nil while it runs.
func (r *Replica) Exit() *os.ProcessState {
	select {
	case <-r.now.exited:
		return r.now.cmd.ProcessState
	default:
		return nil
	}
}

// Close kills any process, and waits for it.
func (r *Replica) Close() {
	if r.now != nil {
		_ = r.Signal(syscall.SIGKILL) // It may have exited.
		<-r.now.exited
	}
}

type logLine struct {
	URL string
	UID types.UID
}

// lines returns the lines of the log, from an offset on, that hold a text.
func (r *Replica) lines(offset int64, text string) (lines []logLine, _ error) {
	data, err := os.ReadFile(r.Log)
	if err != nil {
		return nil, err
	}
	for raw := range strings.Lines(string(data[offset:])) {
		var line logLine
		if strings.Contains(raw, text) && json.Unmarshal([]byte(raw), &line) == nil {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

// Cleaned adds the UIDs of the Foos that any of the processes has cleaned up.
func (r *Replica) Cleaned(uids map[types.UID]bool) error {
	lines, err := r.lines(0, `"msg":"Cleaned up"`)
	for _, line := range lines {
		uids[line.UID] = true
	}
	return err
}
