package controller_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
)

func TestAGainListsOnlyTheGainedShardsAndMissesNothing(t *testing.T) {
	onBothSites(t, func(s *site) {
		const objects = 12
		f := s.fleet(2)
		f.grow(2)
		heir, leaving := f.members[0], f.members[1]
		kept, gained, gone := heir.held()[0], leaving.held()[0], f.nameOn(leaving, "gone")
		for i := range objects {
			f.create(fmt.Sprint("w", i))
		}
		f.create(gone)
		f.awaitAll(objects, 1)
		f.awaitSize(gone, 1)
		for _, m := range f.members {
			f.await("the children to be split", func() bool { return m.cached("ConfigMap") == m.cached("Widget") })
		}

		// The heir's watches go on from before all this, and so hear it after the list.
		catchUp := heir.lag()
		for i := range objects {
			if name := fmt.Sprint("w", i); f.shardOf(name) == gained {
				f.resize(name, 2)
				f.awaitSize(name, 2)
			}
		}
		noError(f, f.widgets().Delete(f.Context(), gone, metav1.DeleteOptions{}))
		f.await("the deletion", func() bool { return leaving.cached("Widget")+heir.cached("Widget") == objects })
		earlier, writes := len(heir.requests.with()), len(heir.writes())
		noError(f, leaving.stop())
		f.awaitBalance()
		catchUp()
		for i := range objects {
			f.resize(fmt.Sprint("w", i), 3)
		}
		f.awaitAll(objects, 3)

		equal(f, "the heir's passes over a deleted object", f.passes.count(heir.name, gone+";"), 0)
		equal(f, "its writes, which are those of the last edits", len(heir.writes())-writes, 2*objects)
		var lists []string
		for _, line := range heir.requests.with()[earlier:] {
			line, err := url.QueryUnescape(line)
			noError(f, err)
			if strings.Contains(line, "/leases") || strings.Contains(line, "continue=") {
				continue
			}
			if strings.Contains(line, "sendInitialEvents") {
				f.Errorf("it listed its whole share: %s", line)
			} else if strings.Contains(line, fmt.Sprintf("notin (%d-of-2)", kept)) {
				lists = append(lists, line)
			}
		}
		if len(lists) != 2 {
			f.Errorf("want one list of the gained shard for each kind, got %q", lists)
		}
	})
}

func TestANewHolderSeesWhatTheLastOneWroteToAnotherShard(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		leaving, heir := f.grow(1), f.grow(1) // The heir also has to take over as the leader, which must not hold up its shards.
		other, reader := f.nameOn(heir, "other"), f.nameOn(leaving, "reader")
		var seen notebook
		f.during = func(ctx context.Context, m *member, w *Widget) error {
			if w.Name != reader {
				return nil
			}
			found, err := m.widgets.Get(ctx, f.namespace, other)
			if err == nil && m == heir {
				seen.add(found.Annotations["mark"])
			} else if err == nil {
				_, err = m.widgets.Update(ctx, found, func(w *Widget) error {
					metav1.SetMetaDataAnnotation(&w.ObjectMeta, "mark", "left")
					return nil
				})
			}
			return err
		}
		f.create(other)
		f.awaitSize(other, 1)
		elapse(time.Second)
		defer heir.lag()()
		f.create(reader)
		f.awaitSize(reader, 1)
		noError(f, leaving.stop())
		f.awaitBalance()
		elapse(time.Second)
		equal(f, "the marks that the heir read", seen.String(), "left")
	})
}

func TestANewHolderSeesWhatTheLastOneWroteWhileTheKindBecomesWhole(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		heir, leaving := f.grow(1), f.grow(1)
		other, lister, reader := f.nameOn(heir, "other"), f.nameOn(heir, "lister"), f.nameOn(leaving, "reader")
		var seen notebook
		f.during = func(ctx context.Context, m *member, w *Widget) error {
			if w.Name == lister {
				_, err := m.widgets.List(ctx, controller.Query{Namespace: f.namespace})
				return err
			} else if w.Name != reader || m == leaving {
				return nil
			}
			time.Sleep(3 * time.Second)
			found, err := m.widgets.Get(ctx, f.namespace, other)
			if err == nil {
				seen.add(found.Spec.Size)
			}
			return err
		}
		f.create(other, reader)
		f.awaitSize(other, 1)
		f.awaitSize(reader, 1)
		elapse(time.Second)
		defer heir.lag()() // That also holds up the list of the whole kind.
		f.resize(other, 2)
		f.create(lister) // It has no label, so the gain lists it.
		noError(f, leaving.stop())
		f.awaitBalance()
		elapse(5 * time.Second)
		equal(f, "the kind is becoming whole", heir.logs.count("Caching the whole kind"), 1)
		equal(f, "the first size that the heir read", seen.with()[0], "2")
	})
}

func TestANewHolderRepairsWhatTheLastOneWroteInAnotherShard(t *testing.T) {
	for verb, write := range map[string]func(ctx context.Context, m *member, remembered *corev1.ConfigMap, mark string) error{
		"Apply": func(ctx context.Context, m *member, remembered *corev1.ConfigMap, mark string) error {
			_, _, err := m.maps.Apply(ctx, configMap(remembered.Name, "mark", mark), controller.Unowned)
			return err
		},
		"Update": func(ctx context.Context, m *member, remembered *corev1.ConfigMap, mark string) error {
			_, err := m.maps.Update(ctx, remembered, func(current *corev1.ConfigMap) error { current.Data["mark"] = mark; return nil })
			return err
		},
	} {
		t.Run(verb, func(t *testing.T) {
			onFleet(t, 2, func(f *fleet) {
				heir, leaving := f.grow(1), f.grow(1)
				other, writer := f.nameOn(heir, "other"), f.nameOn(leaving, "writer")
				f.during = func(ctx context.Context, m *member, w *Widget) error {
					if w.Name != writer {
						return nil
					}
					mark := "usual"
					if m == leaving && w.Spec.Size == 2 {
						mark = "left"
					}
					remembered := f.child(other)
					remembered.ResourceVersion = "" // Or it would give away that the cache lags.
					return write(ctx, m, remembered, mark)
				}
				for _, name := range []string{other, writer} {
					f.create(name)
					f.awaitSize(name, 1)
					elapse(time.Second)
				}
				defer heir.lag()()
				f.resize(writer, 2)
				f.awaitSize(writer, 2)
				noError(f, leaving.stop())
				f.awaitBalance()
				elapse(time.Second)
				equal(f, "the mark", f.child(other).Data["mark"], "usual")
			})
		})
	}
}

func TestANewHolderWaitsForTheListOfItsShard(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		heir, leaving := f.grow(1), f.grow(1)
		name := f.nameOn(leaving, "w")
		f.create(name)
		f.awaitSize(name, 1)
		answer := make(chan struct{})
		heir.suffer(mishap(func(*http.Request) (*http.Response, error) {
			<-answer
			return nil, nil
		}).at("/configmaps"))
		noError(f, leaving.stop())
		elapse(5 * time.Second)
		equal(f, "shards and passes without the children", fmt.Sprint(len(heir.held()), f.passes.count(heir.name)), "1 0")
		close(answer)
		f.awaitBalance()
		elapse(time.Second)
		equal(f, "passes and writes with them", fmt.Sprint(f.passes.count(heir.name), heir.writes()), "1 []")
	})
}

// The cache keeps a lost shard for a moment, so to get it back does not widen the share.
func TestAShardThatComesBackWithAnotherIsListedToo(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		m, other := f.grow(1), f.grow(1)
		back, edited, deleted := m.held()[0], f.nameOn(m, "edited"), f.nameOn(m, "deleted")
		f.create(edited, deleted)
		f.awaitSize(edited, 1)
		f.awaitSize(deleted, 1)
		elapse(time.Second)
		defer m.lag()()
		f.resize(edited, 2)
		_, err := f.widgets().Patch(f.Context(), deleted, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		noError(f, err)
		noError(f, f.widgets().Delete(f.Context(), deleted, metav1.DeleteOptions{}))

		kinds := m.inner().Rebalancer()
		kinds.Lose(back)
		kinds.Gain(back)
		<-kinds.Gain(other.held()[0])
		found, err := m.widgets.Get(f.Context(), f.namespace, edited)
		noError(f, err)
		equal(f, "the size", found.Spec.Size, 2)
		_, err = m.widgets.Get(f.Context(), f.namespace, deleted)
		wantError(f, err, "not found")
	})
}

func TestAListOfTheGainedShardsDoesNotCatchUpANewLeader(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		leaving, heir := f.grow(1), f.grow(1)
		name := f.nameOn(heir, "w")
		f.create(name)
		f.awaitSize(name, 1)
		elapse(time.Second)
		var seen notebook
		noError(f, heir.AddTask(controller.Task{Name: "reader", Run: func(ctx context.Context) error {
			found, err := heir.widgets.Get(ctx, f.namespace, name)
			if err == nil {
				seen.add(found.Spec.Size)
			}
			return err
		}}))
		catchUp := heir.lag()
		f.resize(name, 2)
		noError(f, leaving.stop())
		f.awaitBalance()
		elapse(time.Second)
		catchUp()
		elapse(5 * time.Second)
		equal(f, "the size that the new leader read", seen.String(), "2")
	})
}

// The list of the gained shard leaves it out, and the watch has no more to say of it.
func TestAGainFindsAnObjectThatIsStuckWithTheLabelOfAKeptShard(t *testing.T) {
	for _, lagging := range []bool{false, true} {
		t.Run(fmt.Sprint("lagging ", lagging), func(t *testing.T) {
			onFleet(t, 2, func(f *fleet) {
				f.config = Config{}
				heir, leaving := f.grow(1), f.grow(1)
				elapse(2 * time.Second) // Until the heir has let go of the shard that it had at first.
				stuck := f.nameOn(leaving, "stuck")
				heir.suffer(func(req *http.Request) (*http.Response, error) {
					if req.Method == http.MethodPatch && strings.HasSuffix(req.URL.Path, "/widgets/"+stuck) {
						return refusing(http.StatusForbidden, "a webhook says no")(req)
					}
					return nil, nil
				})
				catchUp := func() {}
				if lagging {
					catchUp = heir.lag()
				}
				w := bareObject("Widget", stuck)
				w.SetLabels(map[string]string{shardLabel: f.layout().Value(heir.held()[0])})
				_, err := f.widgets().Create(f.Context(), w, metav1.CreateOptions{})
				noError(f, err)
				elapse(time.Second)
				noError(f, leaving.stop())
				f.awaitBalance()
				catchUp()
				elapse(time.Minute)
				equal(f, "it is cached, and has had a pass", fmt.Sprint(heir.cached("Widget"), f.passes.count(heir.name, stuck+";") > 0), "1 true")
			})
		})
	}
}
