package shard

import "slices"

// Assign returns which replica should hold each shard, given the current holders. The
// replicas' counts differ by at most one, and as few shards move as possible. A holder
// that is not among replicas counts as none.
//
// Each replica computes this for itself, at different times. They agree because the
// result stays the same while any of its moves are in progress or done.
func Assign(holders, replicas []string) []string {
	wanted := make([]string, len(holders))
	if len(replicas) == 0 {
		return wanted
	}
	replicas = slices.Sorted(slices.Values(replicas))
	held := map[string]int{}
	for _, holder := range holders {
		held[holder]++
	}

	// The shards that remain after an even division stay with replicas that have extra ones already.
	even, odd := len(holders)/len(replicas), len(holders)%len(replicas)
	room := map[string]int{}
	for _, hasMore := range []bool{true, false} {
		for _, replica := range replicas {
			if held[replica] > even != hasMore {
				continue
			}
			if room[replica] = even; odd > 0 {
				room[replica]++
				odd--
			}
		}
	}

	for i, holder := range holders {
		if room[holder] > 0 {
			wanted[i] = holder
			room[holder]--
		}
	}
	for i := range wanted {
		if wanted[i] != "" {
			continue
		}
		for room[replicas[0]] == 0 {
			replicas = replicas[1:]
		}
		wanted[i] = replicas[0]
		room[replicas[0]]--
	}
	return wanted
}
