package debugpage

import (
	"fmt"
	"slices"

	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// shardsState is the debug page's account of who holds what.
type shardsState struct {
	source *manager.ShardState

	Layout  string `json:"layout"`
	Replica string `json:"replica"`
	// Held are the shards whose objects get their passes here.
	Held     []int          `json:"held"`
	Waiting  string         `json:"waiting,omitempty"`
	Replicas []replicaState `json:"replicas"`
	Free     []int          `json:"free,omitempty"`
}

type replicaState struct {
	Name string `json:"name"`
	// Alive is false for one that is stopping or has gone silent.
	Alive  bool  `json:"alive"`
	Shards []int `json:"shards"`
}

func describeShards(status *manager.ShardState) *shardsState {
	s := &shardsState{
		source: status, Replicas: []replicaState{},
		Layout: status.Layout.String(), Replica: status.Replica, Held: append([]int{}, status.Held...), Waiting: status.Waiting,
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(status.Replicas, status.Holders)))) {
		shards := []int{}
		for i, holder := range status.Holders {
			if holder == name {
				shards = append(shards, i)
			}
		}
		if name == "" {
			s.Free = shards
		} else {
			s.Replicas = append(s.Replicas, replicaState{name, slices.Contains(status.Replicas, name), shards})
		}
	}
	return s
}

func (s *shardsState) isElsewhere(key object.Key) bool {
	return !slices.Contains(s.Held, s.source.Layout.Of(key))
}

func (s *shardsState) whereIs(key object.Key) string {
	if s.Waiting != "" {
		return s.Waiting
	}
	switch i := s.source.Layout.Of(key); s.source.Holders[i] {
	case "":
		return fmt.Sprintf("its name is in shard %d, which no replica holds", i)
	case s.Replica:
		return fmt.Sprintf("its name is in shard %d, which this replica is taking or giving up", i)
	default:
		return fmt.Sprintf("its name is in shard %d; ask replica %s", i, s.source.Holders[i])
	}
}
