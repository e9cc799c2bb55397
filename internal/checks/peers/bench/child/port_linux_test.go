package child

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// startSlow runs a stand-in for a controller that has not begun to listen.
func startSlow(t *testing.T, dir string) *Process {
	p := Start(dir, []string{"sh", "-c", "exec tail -f /dev/null", "sh"}, func(err error) { t.Error(err) })
	t.Cleanup(p.Kill)
	return p
}

func TestNoPortIsGivenTwice(t *testing.T) {
	dir := t.TempDir()
	given := map[string]bool{}
	for range 300 { // Enough that ports drawn by chance would repeat.
		p := startSlow(t, dir)
		for _, address := range []string{p.metrics, p.probes} {
			if given[address] {
				t.Fatalf("%s was given twice", address)
			}
			given[address] = true
		}
	}
}

func TestAPortIsHeldYetAServerCanListenOnIt(t *testing.T) {
	p := startSlow(t, t.TempDir())
	for _, address := range []string{p.metrics, p.probes} {
		if err := bindExclusively(address); !errors.Is(err, syscall.EADDRINUSE) {
			t.Errorf("binding %s gave %v, want it to be in use", address, err)
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}

func TestPortsAreReleasedHoweverTheProcessEnds(t *testing.T) {
	dir := t.TempDir()
	before := openSockets()
	startSlow(t, dir).Kill()
	for _, program := range []string{"false", filepath.Join(dir, "absent")} {
		var failure error
		Start(dir, []string{program}, func(err error) { failure = err }).Wait(t.Context())
		if failure == nil {
			t.Errorf("%s did not fail", program)
		}
	}
	if after := openSockets(); after != before {
		t.Errorf("%d sockets are open, want %d", after, before)
	}
}

func bindExclusively(address string) error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	parsed := netip.MustParseAddrPort(address)
	return syscall.Bind(socket, &syscall.SockaddrInet4{Addr: parsed.Addr().As4(), Port: int(parsed.Port())})
}

func openSockets() (count int) {
	paths, _ := filepath.Glob("/proc/self/fd/*") // The pattern is valid.
	for _, path := range paths {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, "socket:") {
			count++
		}
	}
	return count
}
