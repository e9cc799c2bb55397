package child

import (
	"fmt"
	"net/netip"
	"syscall"
)

// reservePort holds a loopback port with a socket that is bound but never
// listens. Until release, Linux assigns that port to no other socket of any
// process, yet a server that names it can listen there, since Go's listeners
// set SO_REUSEADDR too. A port that was only found free could be taken before
// the controller binds it, and starting again would spoil the timing.
func reservePort() (address string, release func(), err error) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return "", nil, fmt.Errorf("open a socket: %w", err)
	}
	release = func() { _ = syscall.Close(socket) } // It has carried no data.
	if address, err = bindShared(socket); err != nil {
		release()
		return "", nil, err
	}
	return address, release, nil
}

func bindShared(socket int) (address string, err error) {
	loopback := [4]byte{127, 0, 0, 1}
	if err := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return "", fmt.Errorf("set SO_REUSEADDR: %w", err)
	}
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: loopback}); err != nil {
		return "", fmt.Errorf("bind a socket: %w", err)
	}
	name, err := syscall.Getsockname(socket)
	if err != nil {
		return "", fmt.Errorf("read a socket's address: %w", err)
	}
	return netip.AddrPortFrom(netip.AddrFrom4(loopback), uint16(name.(*syscall.SockaddrInet4).Port)).String(), nil
}
