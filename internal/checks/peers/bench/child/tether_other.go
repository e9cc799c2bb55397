//go:build !linux

package child

import "syscall"

func tether() *syscall.SysProcAttr { return nil }
