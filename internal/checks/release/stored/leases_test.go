package stored_test

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

const noteKey, leavingKey = "evenkeel.dev/note", "evenkeel.dev/leaving"

// cluster is an in-memory server in a bubble, on which a test plays the old replicas.
type cluster struct {
	*testing.T
	server *apiserver.Server
	client dynamic.Interface
	leases dynamic.ResourceInterface
	// lists counts the lists and watches of Widgets. The cache needs one.
	lists atomic.Int32
	// left is set once a Lease has been marked as leaving.
	left atomic.Bool
}

func inCluster(t *testing.T, body func(c *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{T: t}
		c.server = apiserver.New(apiserver.Options{Observe: func(change apiserver.Change) {
			if change.After != nil && change.After.GetAnnotations()[leavingKey] == "true" && strings.HasPrefix(holderOf(change.After), "new_") {
				c.left.Store(true)
			}
		}})
		t.Cleanup(c.server.Close)
		check(t, c.server.InstallCRDs(crds))
		c.client = dynamic.NewForConfigOrDie(c.server.Config())
		c.leases = c.client.Resource(coordinationv1.SchemeGroupVersion.WithResource("leases")).Namespace("default")
		body(c)
	})
}

func (c *cluster) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/v1/widgets") {
		c.lists.Add(1)
	}
	return c.server.RoundTrip(r)
}

func (c *cluster) create(objects ...object) {
	c.Helper()
	for _, obj := range objects {
		obj.SetUID("")
		_, err := clientFor(c.client, obj).Create(c.Context(), obj, metav1.CreateOptions{})
		check(c, err)
	}
}

// start runs today's code.
func (c *cluster) start(options controller.Options) (stop func()) {
	config := c.server.Config()
	config.Transport, options.Logger = c, logr.FromSlogHandler(slog.DiscardHandler)
	m, err := controller.NewManager(config, options)
	check(c, err)
	check(c, m.Setup(setUpOneChild))
	ctx, cancel := context.WithCancel(c.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := m.Run(ctx); err != nil {
			c.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	c.Cleanup(stop)
	synctest.Wait()
	return stop
}

func holderOf(lease object) string {
	holder, _, _ := unstructured.NestedString(lease.Object, "spec", "holderIdentity")
	return holder
}

func (c *cluster) list() []unstructured.Unstructured {
	synctest.Wait()
	leases, err := c.leases.List(c.Context(), metav1.ListOptions{})
	check(c, err)
	return leases.Items
}

func (c *cluster) patch(name, patch string) {
	_, err := c.leases.Patch(c.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	check(c, err)
}

// keepAlive renews the Leases of the old replicas for a minute.
func (c *cluster) keepAlive() {
	for range 30 {
		time.Sleep(2 * time.Second)
		for _, lease := range c.list() {
			if holder := holderOf(&lease); holder != "" && !strings.HasPrefix(holder, "new_") {
				c.patch(lease.GetName(), `{"spec":{"renewTime":"`+time.Now().UTC().Format(metav1.RFC3339Micro)+`"}}`)
			}
		}
	}
}

// holders returns each Lease as "name: holder", with a star for what is random.
func (c *cluster) holders() (holders []string) {
	random := regexp.MustCompile(`(_|-replica-)[^_:]+`)
	for _, lease := range c.list() {
		holders = append(holders, random.ReplaceAllString(lease.GetName()+": "+holderOf(&lease), "$1*"))
	}
	slices.Sort(holders)
	return holders
}

func (c *cluster) lease() (spec coordinationv1.LeaseSpec, note string) {
	var lease coordinationv1.Lease
	check(c, runtime.DefaultUnstructuredConverter.FromUnstructured(c.list()[0].Object, &lease))
	return lease.Spec, lease.Annotations[noteKey]
}

func TestAnOldLeaderIsRespectedUntilItFallsSilent(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.create(sample(c, "v1-lease-held")...)
		c.start(elected(0, false))
		c.keepAlive()
		time.Sleep(14 * time.Second)
		equal(c, "before the Lease expires", c.holders(), []string{"widgets: old_*"})
		time.Sleep(2 * time.Second)
		equal(c, "after that", c.holders(), []string{"widgets: new_*"})
		spec, _ := c.lease()
		equal(c, "the number of the term", ptr.Deref(spec.LeaseTransitions, 0), 2)
	})
}

// watchesIn returns the keys of a note, which has the form "TERM:WATCH=VERSION WATCH=VERSION".
func watchesIn(note string) []string {
	watches := map[string]bool{}
	for _, match := range regexp.MustCompile(`(?:^\d+:| )([\w-]+)=\d+`).FindAllStringSubmatch(note, -1) {
		watches[match[1]] = true
	}
	return slices.Sorted(maps.Keys(watches))
}

func TestAnOldLeadersNoteSparesTheNextItsCensus(t *testing.T) {
	for _, withNote := range []bool{true, false} {
		inCluster(t, func(c *cluster) {
			released := sample(c, "v1-lease-released")[0]
			note := released.GetAnnotations()[noteKey]
			if !withNote {
				released.SetAnnotations(nil)
			}
			for i := range 100 { // The versions in the note must lie in this server's past.
				c.create(newObject("v1", "Secret", "filler-"+strconv.Itoa(i)))
			}
			c.create(append(sample(c, "v1-lease-held"), newObject(widget.GroupVersion.String(), "Widget", "a"))...)
			stamp, _, _ := unstructured.NestedString(released.Object, "spec", "renewTime")
			at, err := time.Parse(time.RFC3339, stamp)
			check(c, err)
			time.Sleep(time.Until(at) - time.Second)
			stop := c.start(elected(0, false))
			time.Sleep(time.Second)

			released.SetUID("")
			patch, err := released.MarshalJSON()
			check(c, err)
			c.patch(released.GetName(), string(patch))
			equal(c, "at once", c.holders(), []string{"widgets: new_*"})
			time.Sleep(time.Second)
			equal(c, "it took a census", c.lists.Load() > 1, !withNote)
			stop()
			_, todays := c.lease()
			equal(c, "the watches in today's note", watchesIn(todays), watchesIn(note))
		})
	}
}

func newObject(apiVersion, kind, name string) object {
	obj := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"namespace": "default", "name": name},
	}}
	if kind == "Widget" {
		obj.Object["spec"] = map[string]any{}
	}
	return obj
}

func TestOldReplicasKeepOutAPlainLeaderAndOtherLayouts(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.create(sample(c, "v1-leases-of-shards")...)
		before := c.holders()
		c.start(elected(0, false))
		c.start(elected(4, true))
		c.keepAlive()
		equal(c, "holders", c.holders(), slices.Insert(before, 2, "widgets-4ns-replica-*: new_*"))
	})
}

func TestANewReplicaSharesWithOldOnesAndOutlivesThem(t *testing.T) {
	inCluster(t, func(c *cluster) {
		held := func() (n int) {
			for _, holder := range c.holders() {
				if strings.HasPrefix(holder, "widgets-shard-") && strings.HasSuffix(holder, ": new_*_*") {
					n++
				}
			}
			return n
		}
		leases := sample(c, "v1-leases-of-shards")
		c.create(leases...)
		stop := c.start(elected(4, false))
		c.keepAlive()
		equal(c, "shards taken from live replicas", held(), 0)

		// The replica that is leaving frees its two, which are the newcomer's if it
		// counts the other one, and not this.
		for _, lease := range leases {
			if strings.HasPrefix(lease.GetName(), "widgets-shard-") && strings.HasPrefix(holderOf(lease), "leaving_") {
				c.patch(lease.GetName(), `{"spec":{"holderIdentity":""}}`)
			}
		}
		c.keepAlive()
		equal(c, "shards taken once two are free", held(), 2)
		for _, lease := range c.list() {
			if strings.HasPrefix(lease.GetName(), "widgets-shard-") && strings.HasPrefix(holderOf(&lease), "old_") {
				c.patch(lease.GetName(), `{"spec":{"holderIdentity":""}}`)
			}
		}
		c.keepAlive()
		equal(c, "shards held while the old replica's share is free", held(), 2)

		time.Sleep(time.Minute)
		equal(c, "once the old ones are dead", c.holders(), []string{
			"widgets-4-replica-*: new_*", "widgets-leader: new_*_*",
			"widgets-shard-0: new_*_*", "widgets-shard-1: new_*_*", "widgets-shard-2: new_*_*", "widgets-shard-3: new_*_*",
			"widgets: the replicas with 4 shards",
		})
		stop()
		equal(c, "it said that it was leaving", c.left.Load(), true)
	})
}
