package endpoints

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Pods come, go and change their port at random, and so does the size of a slice.
func TestPackingListsEachPodOnceAndWritesLittle(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	portOf, size := map[types.UID]int32{}, 3
	var stored []*discoveryv1.EndpointSlice
	for step := range 1000 {
		changes, resized := 1+random.IntN(2)*random.IntN(8), random.IntN(30) == 0
		for range changes {
			pod := types.UID(fmt.Sprint(random.IntN(20)))
			if portOf[pod] = random.Int32N(3); portOf[pod] == 0 {
				delete(portOf, pod)
			}
		}
		if resized {
			size = 1 + random.IntN(5)
		}
		keep, spare := pack(groupsOf(portOf), stored, size)
		writes := countWrites(stored, keep, spare)
		if !resized && writes > 2*changes { // A Pod with a new port leaves one slice, and joins another.
			t.Fatalf("step %d: %d writes for %d changes", step, writes, changes)
		}
		listed, entries := map[types.UID]int32{}, 0
		for i, slice := range keep {
			if n := len(slice.Endpoints); n > size || n == 0 && len(keep) > 1 {
				t.Fatalf("step %d: a slice has %d endpoints, with room for %d", step, n, size)
			}
			for _, e := range slice.Endpoints {
				listed[podOf(e)], entries = *slice.Ports[0].Port, entries+1
			}
			if slice.Name == "" {
				slice.Name = fmt.Sprint(step, "-", i)
			}
		}
		if !maps.Equal(listed, portOf) || entries != len(portOf) {
			t.Fatalf("step %d: %d entries list %v, want %v", step, entries, listed, portOf)
		}
		stored = keep
		if keep, spare = pack(groupsOf(portOf), stored, size); countWrites(stored, keep, spare) > 0 {
			t.Fatalf("step %d: packing again changes something", step)
		}
	}
}

func groupsOf(portOf map[types.UID]int32) (groups []*discoveryv1.EndpointSlice) {
	for _, number := range slices.Compact(slices.Sorted(maps.Values(portOf))) {
		group := &discoveryv1.EndpointSlice{Ports: []discoveryv1.EndpointPort{{Port: &number}}}
		for _, pod := range slices.Sorted(maps.Keys(portOf)) {
			if portOf[pod] == number {
				group.Endpoints = append(group.Endpoints, discoveryv1.Endpoint{TargetRef: &corev1.ObjectReference{UID: pod}})
			}
		}
		groups = append(groups, group)
	}
	if groups == nil {
		return []*discoveryv1.EndpointSlice{{}}
	}
	return groups
}

func countWrites(stored, keep, spare []*discoveryv1.EndpointSlice) int {
	writes := len(spare)
	for _, slice := range keep {
		if !slices.ContainsFunc(stored, func(s *discoveryv1.EndpointSlice) bool { return s.Name == slice.Name && sameContent(s, slice) }) {
			writes++
		}
	}
	return writes
}

func TestTruncationKeepsReadyAddressesOfEveryPort(t *testing.T) {
	for room, want := range map[int]string{
		20: "8+2 1+0 0+3 false", 14: "8+2 1+0 0+3 false", 12: "8+2 1+0 0+1 true", 9: "8+0 1+0 true", 4: "3+0 1+0 true",
	} {
		kept, dropped := truncate([]subset{
			{Addresses: make([]host, 8), NotReadyAddresses: make([]host, 2)}, {Addresses: make([]host, 1)}, {NotReadyAddresses: make([]host, 3)},
		}, room)
		var got string
		for _, s := range kept {
			got += fmt.Sprintf("%d+%d ", len(s.Addresses), len(s.NotReadyAddresses))
		}
		if got += fmt.Sprint(dropped); got != want {
			t.Errorf("with room for %d: %s, want %s", room, got, want)
		}
	}
}
