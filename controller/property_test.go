package controller_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// question is a read, and which objects belong in its answer.
type question struct {
	ask   func(context.Context) ([]*corev1.ConfigMap, error)
	wants func(*corev1.ConfigMap) bool
}

// world plays random writes, and knows every state that each name has had.
type world struct {
	*rig
	random    *rand.Rand
	others    kubernetes.Interface
	writers   []*controller.Kind[*corev1.ConfigMap]
	questions map[string]question
	// states has nil where the object was absent. Reads may show any from floor on.
	states map[string][]*corev1.ConfigMap
	floor  map[string]int

	mu       sync.Mutex
	answered map[string]string // what each reader's last pass saw
}

var worldKeys = []string{"default/a", "default/b", "default/c", "other/a"}

func stamp(m *corev1.ConfigMap) string {
	if m == nil {
		return ""
	}
	return m.Namespace + "/" + m.Name + "@" + m.ResourceVersion
}

func stamps(list []*corev1.ConfigMap) string {
	var all []string
	for _, m := range list {
		all = append(all, stamp(m))
	}
	return strings.Join(all, " ")
}

func (w *world) declare(m *controller.Manager) error {
	type options = controller.WatchOptions[*corev1.ConfigMap]
	gold := labels.SelectorFromSet(labels.Set{"tier": "gold"})
	isGold := func(m *corev1.ConfigMap) bool { return m.Labels["tier"] == "gold" }
	selective := controller.Watch(m, corev1.AddToScheme, options{Labels: gold, Namespaces: []string{"default", "other"}})
	onDemand := controller.Watch(m, corev1.AddToScheme, options{Mode: controller.OnDemand})
	byColor := controller.NewIndex(w.maps, func(m *corev1.ConfigMap) []string { return []string{m.Data["color"]} })
	w.writers = append(w.writers, w.maps, selective, onDemand)

	list := func(k *controller.Kind[*corev1.ConfigMap], q controller.Query) func(context.Context) ([]*corev1.ConfigMap, error) {
		return func(ctx context.Context) ([]*corev1.ConfigMap, error) { return k.List(ctx, q) }
	}
	w.questions = map[string]question{
		"get": {func(ctx context.Context) ([]*corev1.ConfigMap, error) {
			m, err := w.maps.Get(ctx, "default", "a")
			if err != nil {
				return nil, ignoreNotFound(err)
			}
			return []*corev1.ConfigMap{m}, nil
		}, func(m *corev1.ConfigMap) bool { return m.Namespace == "default" && m.Name == "a" }},
		"namespace": {list(w.maps, controller.Query{Namespace: "default"}), func(m *corev1.ConfigMap) bool { return m.Namespace == "default" }},
		"labels":    {list(w.maps, controller.Query{Labels: gold}), isGold},
		"selective": {list(selective, controller.Query{}), isGold},
		"on-demand": {list(onDemand, controller.Query{}), func(*corev1.ConfigMap) bool { return true }},
		"index": {func(ctx context.Context) ([]*corev1.ConfigMap, error) { return byColor.Lookup(ctx, "red") },
			func(m *corev1.ConfigMap) bool { return m.Data["color"] == "red" }},
	}
	return nil
}

func (w *world) reconcile(ctx context.Context, reader *Widget) error {
	answer, err := w.questions[reader.Name].ask(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answered[reader.Name] = stamps(answer)
	return err
}

func (w *world) now(key string) *corev1.ConfigMap { return w.states[key][len(w.states[key])-1] }

func (w *world) shuffle(m *corev1.ConfigMap) error {
	m.Labels = map[string]string{"tier": []string{"gold", "tin"}[w.random.IntN(2)]}
	m.Data = map[string]string{"color": []string{"red", "blue"}[w.random.IntN(2)], "n": fmt.Sprint(w.random.Int())}
	if m.Finalizers = nil; m.DeletionTimestamp == nil && w.random.IntN(4) == 0 {
		m.Finalizers = []string{finalizerName}
	}
	return nil
}

// write creates, updates or deletes one object, as the Manager or as someone else.
func (w *world) write() {
	key, ctx, ours := worldKeys[w.random.IntN(len(worldKeys))], w.Context(), w.random.IntN(2) == 0
	namespace, name, _ := strings.Cut(key, "/")
	kind, client := w.writers[w.random.IntN(len(w.writers))], w.others.CoreV1().ConfigMaps(namespace)
	m := w.now(key).DeepCopy()
	var err error
	switch remove := m != nil && m.DeletionTimestamp == nil && w.random.IntN(3) == 0; {
	case m == nil:
		m = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		if _ = w.shuffle(m); ours {
			_, err = kind.Create(ctx, m)
		} else {
			_, err = client.Create(ctx, m, metav1.CreateOptions{})
		}
	case remove && ours:
		err = kind.Delete(ctx, m)
	case remove:
		err = client.Delete(ctx, name, metav1.DeleteOptions{})
	case ours:
		_, err = kind.Update(ctx, m, w.shuffle)
	default:
		_ = w.shuffle(m)
		_, err = client.Update(ctx, m, metav1.UpdateOptions{})
	}
	noError(w.t, err)
	stored, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		stored = nil
	}
	if w.states[key] = append(w.states[key], stored); ours {
		w.floor[key] = len(w.states[key]) - 1
	}
}

func (w *world) checkNoReadIsOlderThanOurWrite() {
	for name, q := range w.questions {
		answer, err := q.ask(w.Context())
		noError(w.t, err)
		for _, key := range worldKeys {
			shown := ""
			if i := slices.IndexFunc(answer, func(m *corev1.ConfigMap) bool { return m.Namespace+"/"+m.Name == key }); i >= 0 {
				shown = stamp(answer[i])
			}
			if allowed := w.states[key][w.floor[key]:]; !slices.ContainsFunc(allowed, func(m *corev1.ConfigMap) bool {
				return m != nil && q.wants(m) && shown == stamp(m) || (m == nil || !q.wants(m)) && shown == ""
			}) {
				w.t.Fatalf("read %q shows %q for %s, which has been [%s] since our last write", name, shown, key, stamps(allowed))
			}
		}
	}
}

func (w *world) checkNoChangeWasMissed() {
	w.Settle()
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, q := range w.questions {
		var truth []*corev1.ConfigMap
		for _, key := range worldKeys {
			if m := w.now(key); m != nil && q.wants(m) {
				truth = append(truth, m)
			}
		}
		if w.answered[name] != stamps(truth) {
			w.t.Fatalf("the last pass of reader %q saw [%s], but the server has [%s]", name, w.answered[name], stamps(truth))
		}
	}
}

// retained names the maps in a struct of the library, and in its parts, that still hold something.
func retained(v reflect.Value, path string) (found []string) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Map:
		if v.Len() > 0 && !strings.HasSuffix(path, ".partitions") {
			found = append(found, fmt.Sprint(path, " has ", v.Len()))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if value.Kind() != reflect.Pointer || field.Name == "Store" {
				found = append(found, retained(value, path+"."+field.Name)...)
			}
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && strings.HasSuffix(path, ".indexes"); i++ {
			found = append(found, retained(v.Index(i), path)...)
		}
	}
	return found
}

func (w *world) checkNothingIsRetained() {
	for _, m := range ktest.List[*corev1.ConfigMap](w.Env) {
		ktest.Delete[*corev1.ConfigMap](w.Env, m.Namespace+"/"+m.Name)
		if len(m.Finalizers) > 0 {
			w.editMap(m.Namespace+"/"+m.Name, func(m *corev1.ConfigMap) { m.Finalizers = nil })()
		}
	}
	for name := range w.questions {
		ktest.Delete[*Widget](w.Env, name)
	}
	w.Advance(3 * time.Minute) // For bookmarks.
	inner := (*manager.Manager)(w.manager)
	found := retained(reflect.ValueOf(inner.Controllers()[0].Loops()[0]), "loop")
	for _, k := range inner.Cluster().Sources.All() {
		found = append(found, retained(reflect.ValueOf(k), k.Resource.GVK.Kind)...)
	}
	if len(found) > 0 {
		w.t.Errorf("with every object gone: %v", found)
	}
}

func TestUnderRandomWritesAndWatchFaultsNoReadIsStaleNoChangeIsMissedAndNothingIsRetained(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				w := &world{
					rig: r, random: rand.New(rand.NewPCG(seed, 0)), others: r.Clientset(),
					states: map[string][]*corev1.ConfigMap{}, floor: map[string]int{}, answered: map[string]string{},
				}
				for _, key := range worldKeys {
					w.states[key] = []*corev1.ConfigMap{nil}
				}
				ktest.Create(r.Env, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "other"}})
				r.Start(r.setup(Config{}, w.reconcile), w.declare)
				for _, name := range slices.Sorted(maps.Keys(w.questions)) {
					r.create(name)
				}
				for range 12 {
					mend := func() {}
					switch w.random.IntN(3) {
					case 0:
						mend = r.HoldWatch("configmaps")
					case 1:
						mend = r.BreakWatch("configmaps")
					}
					for range 1 + w.random.IntN(10) {
						w.write()
						w.checkNoReadIsOlderThanOurWrite()
						if w.random.IntN(3) == 0 {
							r.Settle()
						}
					}
					mend()
					r.Advance(20 * time.Second) // Each of several watches of the resource reconnects.
					w.checkNoReadIsOlderThanOurWrite()
					w.checkNoChangeWasMissed()
				}
				w.checkNothingIsRetained()
			})
		})
	}
}
