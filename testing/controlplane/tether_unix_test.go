//go:build unix

package controlplane

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const victimVariable = "CONTROLPLANE_TEST_VICTIM"

// leftovers is what must vanish with a killed test binary.
type leftovers struct {
	PIDs  []int
	Dir   string
	Error string
}

// killVictim runs the calling test again in a child process, where it calls
// setUp. It then kills the child, and waits for what setUp made to vanish.
func killVictim(t *testing.T, setUp func() leftovers) {
	if os.Getenv(victimVariable) != "" {
		_ = json.NewEncoder(os.Stdout).Encode(setUp())
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimVariable+"=1")
	_, inErr := victim.StdinPipe()
	out, outErr := victim.StdoutPipe()
	if err := errors.Join(inErr, outErr, victim.Start()); err != nil {
		t.Fatal(err)
	}
	var left leftovers
	err := json.NewDecoder(out).Decode(&left)
	for _, pid := range left.PIDs {
		if !alive(pid) {
			t.Errorf("process %d ended before its parent", pid)
		}
	}
	_ = victim.Process.Kill()
	_ = victim.Wait()
	if err != nil || left.Error != "" {
		t.Fatal(err, left.Error)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for _, pid := range left.PIDs {
		if poll(ctx, func(context.Context) error { return errorIf(alive(pid)) }) != nil {
			t.Errorf("process %d was left behind", pid)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	if poll(ctx, func(context.Context) error { return errorIf(exists(left.Dir)) }) != nil {
		t.Errorf("%s was left behind", left.Dir)
	}
}

func errorIf(there bool) error {
	if there {
		return errors.New("still there")
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// alive is false for a zombie too, since a container's init may never reap one.
func alive(pid int) bool {
	if runtime.GOOS != "linux" {
		return syscall.Kill(pid, 0) == nil
	}
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestNothingOutlivesAKilledTestBinary(t *testing.T) {
	if _, err := findBinaries(false); err != nil {
		new(Shared).Get(t) // skips, or fails in CI
	}
	killVictim(t, func() leftovers {
		cp, err := Start(t.Context(), Options{})
		if err != nil {
			return leftovers{Error: err.Error()}
		}
		return leftovers{PIDs: []int{cp.etcd.cmd.Process.Pid, cp.apiServer.cmd.Process.Pid}, Dir: cp.dir}
	})
}

func TestTheWatchdogEndsAChildWithoutTheKernelsHelp(t *testing.T) {
	killVictim(t, func() leftovers {
		child := exec.Command("sleep", "600")
		release, err := startWatched(child)
		if err != nil {
			return leftovers{Error: err.Error()}
		}
		t.Cleanup(release) // keeps the pipe from the garbage collector
		return leftovers{PIDs: []int{child.Process.Pid}}
	})
}

func TestAReleasedWatchdogDoesNothing(t *testing.T) {
	dir := t.TempDir()
	if removeAtExit(dir)(); !exists(dir) {
		t.Error("the folder was removed")
	}
}

func TestAChildOutlivesTheThreadThatAskedForIt(t *testing.T) {
	var children []*process
	for range 10 {
		done := make(chan struct{})
		go func() {
			defer close(done)
			runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
			p, err := launch(t.Context(), "sleep", []string{"600"}, t.TempDir(), func(context.Context) error { return nil })
			if err != nil {
				t.Error(err)
				return
			}
			children = append(children, p)
		}()
		<-done
	}
	for _, p := range children {
		_ = p.cmd.Process.Signal(syscall.SIGTERM)
		<-p.exited
		if got := p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(); got != syscall.SIGTERM {
			t.Errorf("the child had been ended by signal %q", got)
		}
	}
}
