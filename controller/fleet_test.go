package controller_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/leader"
)

const (
	shardLabel      = "lease.shards.evenkeel.dev/object"
	ownerShardLabel = "lease.shards.evenkeel.dev/owner"
)

// fleet is replicas of one program: each Widget gets a ConfigMap of its name, and its size in its status.
type fleet struct {
	*site
	options controller.Options
	config  Config
	// during, if set, is called in each pass before the writes.
	during  func(context.Context, *member, *Widget) error
	members []*member
	passes  notebook
}

type member struct {
	*replica
	name    string
	widgets *controller.Kind[*Widget]
	maps    *controller.Kind[*corev1.ConfigMap]
	kill    context.CancelCauseFunc
}

func (s *site) fleet(shards int) *fleet {
	return &fleet{
		site:    s,
		options: controller.Options{Shards: shards, LeaderElection: &leader.Options{Namespace: s.namespace, Name: "lease"}},
		config:  Config{Finalizer: finalizer.New(finalizerName, nothing)},
	}
}

func onFleet(t *testing.T, shards int, body func(*fleet)) {
	onMemorySite(t, func(s *site) { body(s.fleet(shards)) })
}

// prepare returns a replica that has not been launched.
func (f *fleet) prepare() *member {
	f.Helper()
	m := &member{name: fmt.Sprint("r", len(f.members))}
	options, election, config := f.options, *f.options.LeaderElection, *f.site.config
	election.Identity, config.UserAgent = m.name, m.name
	options.LeaderElection = &election
	m.replica = f.replicaOn(&config, options)
	m.widgets, m.maps = m.replica.widgets(), m.replica.maps()
	f.members = append(f.members, m)
	m.control("widget", f.config, func(ctx context.Context, w *Widget) error {
		f.passes.add(m.name, w.Name+";")
		if f.during != nil {
			if err := f.during(ctx, m, w); err != nil {
				return err
			}
		}
		child := configMap(w.Name, "size", strconv.Itoa(w.Spec.Size))
		child.Labels = w.Labels
		_, _, err := m.maps.Apply(ctx, child)
		m.maps.Prune(ctx)
		w.Status.Size = w.Spec.Size
		return err
	})
	return m
}

func (m *member) launch() *member {
	ctx, cancel := context.WithCancelCause(m.site.Context())
	m.cancel, m.kill = func() { cancel(nil) }, cancel
	go func() {
		defer close(m.done)
		m.err = m.Run(ctx)
	}()
	m.site.Cleanup(func() { <-m.done })
	return m
}

func (m *member) crash() {
	m.suffer(unreachable)
	m.kill(manager.ErrKilled)
}

func (m *member) inner() *manager.Manager { return (*manager.Manager)(m.Manager) }
func (m *member) held() []int             { return m.inner().HeldShards() }

// cached returns how many objects of a kind the replica has in memory.
func (m *member) cached(kind string) (n int) {
	for _, k := range m.inner().Cluster().Sources.All() {
		if k.Resource.GVK.Kind == kind {
			n += len(k.Store.List(m.site.namespace, nil, cache.Interest{}))
		}
	}
	return n
}

// grow adds replicas, and waits until all that run have their share.
func (f *fleet) grow(n int) *member {
	f.Helper()
	for range n {
		f.prepare().launch()
	}
	f.awaitBalance()
	return f.members[len(f.members)-1]
}

func (f *fleet) alive() []*member {
	return slices.DeleteFunc(slices.Clone(f.members), func(m *member) bool { return !m.running() })
}

func (f *fleet) awaitBalance() {
	f.Helper()
	f.await("an even division of the shards", func() bool {
		alive, total := f.alive(), 0
		for _, m := range alive {
			extra := len(m.held()) - f.options.Shards/len(alive)
			if total += len(m.held()); extra < 0 || extra > 1 {
				return false
			}
		}
		return total == f.options.Shards
	})
}

func (f *fleet) layout() *shard.Layout {
	layout, err := shard.NewLayout("lease", f.options.Shards, f.options.ShardByNamespace)
	noError(f, err)
	return layout
}

func (f *fleet) shardOf(name string) int {
	return f.layout().Of(object.Key{Namespace: f.namespace, Name: name})
}

// nameOn returns the first name with the prefix that belongs to m.
func (f *fleet) nameOn(m *member, prefix string) string {
	for i := 0; ; i++ {
		if name := fmt.Sprint(prefix, i); slices.Contains(m.held(), f.shardOf(name)) {
			return name
		}
	}
}

func (f *fleet) awaitAll(n, size int) {
	f.Helper()
	for i := range n {
		f.awaitSize(fmt.Sprint("w", i), size)
	}
}

func (f *fleet) label(name, key, value string) {
	f.Helper()
	_, err := f.widgets().Patch(f.Context(), name, types.MergePatchType, labelPatch(key, value), metav1.PatchOptions{})
	noError(f, err)
}

func labelPatch(key, value string) []byte {
	return fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, key, value)
}

func (f *fleet) child(name string) *corev1.ConfigMap {
	f.Helper()
	child, err := f.core.ConfigMaps(f.namespace).Get(f.Context(), name, metav1.GetOptions{})
	noError(f, err)
	return child
}
