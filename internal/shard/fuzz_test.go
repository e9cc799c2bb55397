package shard_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

func FuzzALabelNamesAShardExactlyIfTheServerWouldHideIt(f *testing.F) {
	for _, seed := range []string{"3-of-16", "3-of-16ns", "03-of-16", "+3-of-16", "16-of-16", "-1-of-16", "3-of-8", "3", ""} {
		f.Add(seed, uint8(15), false)
	}
	f.Fuzz(func(t *testing.T, value string, last uint8, byNamespace bool) {
		l := layout(t, int(last)+1, byNamespace)
		noShards, err := labels.Parse(l.Selector(l.ObjectLabel, shard.Set{}))
		if err != nil {
			t.Fatal(err)
		}
		i, ok := l.Index(value)
		if hidden := !noShards.Matches(labels.Set{l.ObjectLabel: value}); ok != hidden || ok && value != fmt.Sprint(i, "-of-", l.ID()) {
			t.Errorf("with %v, %q is shard %d, %t; hidden: %t", l, value, i, ok, hidden)
		}
	})
}
