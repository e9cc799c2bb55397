package gallery_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

type setup = func(*controller.Manager) error

// Database is the kind that the exhibits look after. It needs no CRD.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Size int `json:"size"`
	} `json:"spec"`
	Status struct {
		Phase    string `json:"phase,omitempty"`
		VolumeID string `json:"volumeID,omitempty"`
		Config   string `json:"config,omitempty"`
		Port     int    `json:"port,omitempty"`
	} `json:"status"`
}

func (db *Database) DeepCopyObject() runtime.Object {
	clone := *db
	db.DeepCopyInto(&clone.ObjectMeta)
	return &clone
}

type DatabaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Database `json:"items"`
}

func (l *DatabaseList) DeepCopyObject() runtime.Object {
	clone := &DatabaseList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, db := range l.Items {
		clone.Items = append(clone.Items, *db.DeepCopyObject().(*Database))
	}
	return clone
}

func watchDatabases(m *controller.Manager) *controller.Kind[*Database] {
	return controller.Watch[*Database](m, func(s *runtime.Scheme) error {
		s.AddKnownTypes(schema.GroupVersion{Group: "gallery.example.com", Version: "v1"}, &Database{}, &DatabaseList{})
		return nil
	})
}

func watchConfigMaps(m *controller.Manager) *controller.Kind[*corev1.ConfigMap] {
	return controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
}

// control adds a controller for Databases, with whatever else config says.
func control(m *controller.Manager, config controller.Config[*Database], pass func(context.Context, *Database) error) error {
	config.Name, config.For, config.Reconciler = "database", watchDatabases(m), reconcile.Func[*Database](pass)
	_, err := controller.New(m, config)
	return err
}

type extras = controller.Config[*Database]

func database(name string, size int) *Database {
	db := &Database{ObjectMeta: metav1.ObjectMeta{Name: name}}
	db.Spec.Size = size
	return db
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// cloud is a fake service that keeps volumes.
type cloud struct {
	env *ktest.Env

	mu      sync.Mutex
	made    int
	volumes map[string]volume
}

type volume struct {
	Token string
	Size  int
}

func newCloud(env *ktest.Env) *cloud {
	c := &cloud{env: env, volumes: map[string]volume{}}
	env.Outside("cloud", func() any { return c.list() })
	return c
}

// call makes one change, with a crash point on either side.
func (c *cloud) call(name string, change func()) {
	c.env.CrashPoint("the call of " + name)
	c.mu.Lock()
	change()
	c.mu.Unlock()
	c.env.CrashPoint("the return from " + name)
}

// create returns the ID of a new volume, or of the one that has the token.
func (c *cloud) create(token string, size int) (id string) {
	c.call("create", func() {
		if id = c.find(token); id == "" {
			c.made++
			id = fmt.Sprint("vol-", c.made)
			c.volumes[id] = volume{token, size}
		}
	})
	return id
}

func (c *cloud) resize(id string, size int) {
	c.call("resize", func() { c.volumes[id] = volume{c.volumes[id].Token, size} })
}

func (c *cloud) remove(token string) {
	c.call("remove", func() { delete(c.volumes, c.find(token)) })
}

func (c *cloud) find(token string) string {
	for id, v := range c.volumes {
		if token != "" && v.Token == token {
			return id
		}
	}
	return ""
}

func (c *cloud) list() []volume {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.volumes), func(a, b volume) int { return a.Size - b.Size })
}
