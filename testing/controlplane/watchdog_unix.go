//go:build unix

package controlplane

import (
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"syscall"
)

// atExit has a shell run script, with arg as $1, if this program ends in any way
// before release is called. The shell waits on a pipe that only we can write to.
func atExit(script, arg string) (release func(), err error) {
	sh := exec.Command("/bin/sh", "-c", "read -r released || { "+script+"; }", "controlplane-watchdog", arg)
	sh.Env = []string{"PATH=/usr/bin:/bin"}
	// In a group of its own, it survives a signal to ours, such as Ctrl-C.
	sh.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := sh.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := sh.Start(); err != nil {
		return nil, err
	}
	return func() {
		// These fail only if the shell is gone already.
		_, _ = io.WriteString(pipe, "\n")
		_ = sh.Wait()
	}, nil
}

// removeAtExit removes dir if this program ends before release is called. A
// system without a shell just keeps the folder.
func removeAtExit(dir string) (release func()) {
	// A dying server may still add a file during the first try.
	release, err := atExit(`rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }`, dir)
	if err != nil {
		return func() {}
	}
	return release
}

// startWatched is startTethered for a kernel without a parent-death signal.
func startWatched(cmd *exec.Cmd) (release func(), err error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if release, err = atExit(`kill -KILL "$1"`, strconv.Itoa(cmd.Process.Pid)); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, fmt.Errorf("start its watchdog: %w", err)
	}
	return release, nil
}
