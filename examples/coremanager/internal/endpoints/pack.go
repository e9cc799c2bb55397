package endpoints

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
)

// pack spreads each group's endpoints over slices of at most size. Every write
// of a slice is sent to every Node, so it aims at few writes and not at full
// slices. Of those to keep, the new ones have no name, and come first.
func pack(groups, existing []*discoveryv1.EndpointSlice, size int) (keep, spare []*discoveryv1.EndpointSlice) {
	spare = slices.Clone(existing)
	var fresh []*discoveryv1.EndpointSlice
	for _, group := range groups {
		var kept []*discoveryv1.EndpointSlice
		var rest []discoveryv1.Endpoint
		kept, spare, rest = refill(group, spare, size)
		keep = append(keep, kept...)
		for chunk := range slices.Chunk(rest, size) {
			fresh = append(fresh, &discoveryv1.EndpointSlice{AddressType: group.AddressType, Ports: group.Ports, Endpoints: chunk})
		}
		if len(group.Endpoints) == 0 {
			fresh = append(fresh, group)
		}
	}
	// One update is cheaper than a create and a delete. The address type cannot change.
	for _, slice := range fresh {
		i := slices.IndexFunc(spare, func(s *discoveryv1.EndpointSlice) bool { return s.AddressType == slice.AddressType })
		if i >= 0 {
			slice.ObjectMeta = spare[i].ObjectMeta
			spare = slices.Delete(spare, i, i+1)
		}
	}
	return append(fresh, keep...), spare
}

// refill puts a group's endpoints into the slices that hold some of them already.
// It returns those, the other slices, and the endpoints that need a new slice.
func refill(group *discoveryv1.EndpointSlice, existing []*discoveryv1.EndpointSlice, size int) (kept, others []*discoveryv1.EndpointSlice, rest []discoveryv1.Endpoint) {
	unplaced := map[types.UID]discoveryv1.Endpoint{}
	for _, e := range group.Endpoints {
		unplaced[podOf(e)] = e
	}
	// An endpoint stays where it is.
	var changed []*discoveryv1.EndpointSlice
	for _, old := range existing {
		slice := &discoveryv1.EndpointSlice{ObjectMeta: old.ObjectMeta, AddressType: old.AddressType, Ports: old.Ports}
		if sameShape(old, group) {
			for _, e := range old.Endpoints {
				if want, ok := unplaced[podOf(e)]; ok && len(slice.Endpoints) < size {
					slice.Endpoints = append(slice.Endpoints, want)
					delete(unplaced, podOf(e))
				}
			}
		}
		if len(slice.Endpoints) == 0 {
			others = append(others, old)
			continue
		}
		if kept = append(kept, slice); !sameContent(old, slice) {
			changed = append(changed, slice)
		}
	}
	for _, e := range group.Endpoints {
		if _, ok := unplaced[podOf(e)]; ok {
			rest = append(rest, e)
		}
	}
	// New ones go into slices that are written anyway.
	for _, slice := range changed {
		n := min(size-len(slice.Endpoints), len(rest))
		slice.Endpoints, rest = append(slice.Endpoints, rest[:n]...), rest[n:]
	}
	// What would not fill a new slice goes into an old one, if one can take it all.
	odd := len(rest) % size
	if i := slices.IndexFunc(kept, func(s *discoveryv1.EndpointSlice) bool { return len(s.Endpoints)+odd <= size }); i >= 0 {
		kept[i].Endpoints, rest = append(kept[i].Endpoints, rest[:odd]...), rest[odd:]
	}
	return kept, others, rest
}

func podOf(e discoveryv1.Endpoint) types.UID {
	if e.TargetRef == nil {
		return ""
	}
	return e.TargetRef.UID
}

// sameShape reports whether two slices can hold the same endpoints. The order of ports means nothing.
func sameShape(a, b *discoveryv1.EndpointSlice) bool {
	return a.AddressType == b.AddressType && len(a.Ports) == len(b.Ports) && !slices.ContainsFunc(b.Ports, func(p discoveryv1.EndpointPort) bool {
		return !slices.ContainsFunc(a.Ports, func(q discoveryv1.EndpointPort) bool { return equality.Semantic.DeepEqual(p, q) })
	})
}

func sameContent(a, b *discoveryv1.EndpointSlice) bool {
	return sameShape(a, b) && equality.Semantic.DeepEqual(a.Endpoints, b.Endpoints)
}
