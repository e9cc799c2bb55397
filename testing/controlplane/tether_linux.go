package controlplane

import (
	"os/exec"
	"syscall"
)

// startTethered starts cmd so that the kernel kills it when the calling thread
// ends. Call release when cmd has exited.
func startTethered(cmd *exec.Cmd) (release func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return func() {}, cmd.Start()
}
