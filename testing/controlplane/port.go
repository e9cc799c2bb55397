package controlplane

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
)

const loopback = "127.0.0.1"

var errPortTaken = errors.New("its port is taken")

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// freePort returns a port that was free a moment ago. It stays below the range
// that systems assign by themselves, so that no outgoing connection takes the
// port while its server starts or is down for an outage.
func freePort() (int, error) {
	const first, last = 20000, 29999
	var err error
	for range 100 {
		port := first + rand.IntN(last-first+1)
		var l net.Listener
		if l, err = net.Listen("tcp", address(port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, fmt.Errorf("find a free port from %d to %d: %w", first, last, err)
}

// onFreePort calls start with new ports until it wins the race for one.
func onFreePort(pick func() (int, error), start func(port int) error) (err error) {
	for range 5 {
		var port int
		if port, err = pick(); err != nil {
			return err
		}
		if err = start(port); !errors.Is(err, errPortTaken) {
			break
		}
	}
	return err
}

func saysPortTaken(log string) bool {
	return strings.Contains(log, "address already in use") ||
		strings.Contains(log, "Only one usage of each socket address") // Windows
}
