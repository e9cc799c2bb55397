package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// process is a child that cannot outlive this program. A nil one is not running.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// launch starts a program that logs to a file in dir, and waits until ready
// returns nil. After an error the program is no longer running.
func launch(ctx context.Context, path string, args []string, dir string, ready func(context.Context) error) (*process, error) {
	name := filepath.Base(path)
	log, err := os.Create(filepath.Join(dir, name+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	p := &process{cmd: exec.Command(path, args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// etcd takes settings from these, and refuses to start if a flag repeats one.
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "ETCD_") && !strings.HasPrefix(v, "ETCD_UNSUPPORTED_ARCH=")
	})
	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("run %s: %w", name, err)
	}

	err = p.await(ctx, ready)
	if err == nil {
		return p, nil
	}
	err = errors.Join(err, p.kill())
	tail := logTail(log.Name())
	if saysPortTaken(tail) {
		err = errPortTaken
	}
	return nil, fmt.Errorf("%s did not become ready: %w; its log ends with:\n%s", name, err, tail)
}

func (p *process) run(started chan<- error) {
	defer close(p.exited)
	// Linux signals the child when the thread that started it ends. Holding the
	// thread keeps another goroutine from locking it and taking it along.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	release, err := startTethered(p.cmd)
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // the result is in ProcessState
		release()
	}
}

// await polls ready, and gives up at once if the process exits.
func (p *process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.exited:
			cancel()
		case <-ctx.Done():
		}
	}()
	err := poll(ctx, ready)
	if !p.running() {
		return fmt.Errorf("it ended with %v", p.cmd.ProcessState)
	}
	return err
}

func (p *process) running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// kill ends the process and waits for it. A graceful stop would save nothing,
// and kube-apiserver's waits up to a minute for open watches.
func (p *process) kill() error {
	if !p.running() {
		return nil
	}
	if err := p.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("kill %s: %w", p.cmd.Path, err)
	}
	<-p.exited
	return nil
}

func logTail(path string) string {
	const maxLines, maxLineBytes = 20, 1000
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	var tail []string
	// A program that refuses a flag may say so first, and then print its usage.
	if len(lines) > maxLines {
		tail = append(tail, lines[0], "...")
		lines = lines[len(lines)-maxLines:]
	}
	tail = append(tail, lines...)
	for i, line := range tail {
		tail[i] = "\t" + strings.ToValidUTF8(line[:min(len(line), maxLineBytes)], "")
	}
	return strings.Join(tail, "\n")
}
