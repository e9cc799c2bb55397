package controlplane

import (
	"net"
	"testing"
)

func TestAStartSurvivesLosingTheRaceForItsPorts(t *testing.T) {
	first := Shared{}
	defer first.Stop()
	other := first.Get(t)
	silent, err := net.Listen("tcp", address(0))
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()

	// Each server first gets the port of its like, which answers health checks.
	offers := []int{other.etcdPort, silent.Addr().(*net.TCPAddr).Port, 0, other.apiPort, 0}
	cp, err := start(t.Context(), Options{}, func() (int, error) {
		if len(offers) > 0 {
			port := offers[0]
			if offers = offers[1:]; port != 0 {
				return port, nil
			}
		}
		return freePort()
	})
	if err != nil {
		t.Fatal(err)
	}
	if len(offers) > 0 || cp.etcdPort == other.etcdPort || cp.apiPort == other.apiPort {
		t.Errorf("took a port of the other control plane; unused offers: %v", offers)
	}
	if err := cp.Stop(); err != nil {
		t.Error(err)
	}
}
