package controlplane

import (
	"strings"
	"testing"
)

func TestWhichListsOfControllersRunTheCollector(t *testing.T) {
	for list, want := range map[string]bool{
		"garbagecollector":                       true,
		"namespace garbage-collector-controller": true,
		"namespace,garbagecollector":             true,
		"* -namespace":                           true,
		"* -garbagecollector":                    false,
		"-garbage-collector-controller *":        false,
		"namespace":                              false,
	} {
		if got := runsCollector(strings.Fields(list)); got != want {
			t.Errorf("runsCollector(%s) = %v, want %v", list, got, want)
		}
	}
}
