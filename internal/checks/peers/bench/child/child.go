// Package child runs a controller as a process, and reads what it costs.
package child

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

// Process is a controller that serves metrics and probes on loopback.
type Process struct {
	Started time.Time

	pid             int
	metrics, probes string
	process         *os.Process
	signalled       atomic.Bool
	exited          chan struct{}
}

// Start runs a controller with this program's environment and a log in dir. It
// calls fail if the controller cannot start, or exits before it is told to.
func Start(dir string, command []string, fail func(error)) *Process {
	p := &Process{exited: make(chan struct{})}
	started := make(chan struct{})
	go func() {
		defer close(p.exited)
		// Linux kills the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := p.run(dir, command, started); err != nil {
			fail(fmt.Errorf("%s: %w", command[0], err))
		}
	}()
	select {
	case <-started:
	case <-p.exited:
	}
	return p
}

func (p *Process) run(dir string, command []string, started chan<- struct{}) (err error) {
	for _, address := range []*string{&p.metrics, &p.probes} {
		var release func()
		if *address, release, err = reservePort(); err != nil {
			return fmt.Errorf("reserve a port: %w", err)
		}
		defer release()
	}
	log, err := os.CreateTemp(dir, "log-")
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Args = append(cmd.Args, "--metrics-secure=false", "--metrics-bind-address="+p.metrics, "--health-probe-bind-address="+p.probes)
	cmd.Env = append(os.Environ(), "KUBERNETES_SERVICE_HOST=") // In a Pod it would elect a leader unasked.
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, tether()
	p.Started = time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	p.process, p.pid = cmd.Process, cmd.Process.Pid
	close(started)
	_ = cmd.Wait() // The result is in ProcessState.
	if p.signalled.Load() {
		return nil
	}
	text, _ := os.ReadFile(log.Name())
	return fmt.Errorf("ended with %v; its log ends with:\n%s", cmd.ProcessState, text[max(0, len(text)-3000):])
}

// Signal tells the process to end, and does not wait.
func (p *Process) Signal(s syscall.Signal) {
	if p.signalled.Store(true); p.process != nil {
		_ = p.process.Signal(s) // It may have exited.
	}
}

// Wait returns when the process has exited, or ctx has ended.
func (p *Process) Wait(ctx context.Context) {
	select {
	case <-p.exited:
	case <-ctx.Done():
	}
}

// Kill ends the process at once, and waits for it.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}
