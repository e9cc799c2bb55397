//go:build unix && !linux

package controlplane

import "os/exec"

// startTethered starts cmd so that it is killed when this program ends. Call
// release when cmd has exited.
func startTethered(cmd *exec.Cmd) (release func(), err error) { return startWatched(cmd) }
