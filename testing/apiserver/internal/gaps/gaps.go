// Package gaps notices when a request meets something that a cluster has and the
// in-memory server lacks, so that no test passes in silence for want of it.
package gaps

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/registry"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// The gaps. Each is the name of the constant in package apiserver that documents it.
const (
	Webhooks          = "Webhooks"
	AdmissionPolicies = "AdmissionPolicies"
	Quotas            = "Quotas"
	LimitRanges       = "LimitRanges"
	PodSecurity       = "PodSecurity"
	Authorization     = "Authorization"
	Conversion        = "Conversion"
	Validation        = "Validation"
	ServiceAccounts   = "ServiceAccounts"
	Workloads         = "Workloads"
	Controllers       = "Controllers"
	APIs              = "APIs"
	NewerFields       = "NewerFields"
)

const (
	useRealServer = "test on a real API server (package controlplane)"
	useAdmit      = "do that in an Admit hook, or " + useRealServer
)

// Detector watches the requests of one server. Set its fields before the first.
type Detector struct {
	Store    *store.Store
	Accepted []string
	// TestAdmits is set if the test has an admission hook of its own.
	TestAdmits bool
	Tell       func(gap, text string, serious bool)

	told sync.Map // of cause
}

// cause is what is told of once, such as one webhook.
type cause struct{ gap, name string }

func (d *Detector) tell(c cause, serious bool, format string, args ...any) {
	if slices.Contains(d.Accepted, c.gap) {
		return
	}
	if _, again := d.told.LoadOrStore(c, true); !again {
		d.Tell(c.gap, fmt.Sprintf(format, args...), serious)
	}
}

func (d *Detector) advise(c cause, format string, args ...any) { d.tell(c, false, format, args...) }

// skipped tells of a step of admission that a cluster would have taken. Unless that is sure, it is only advice.
func (d *Detector) skipped(c cause, sure bool, format string, args ...any) {
	d.tell(c, sure && !d.TestAdmits, "in a cluster, %s, but here it has no effect; %s", fmt.Sprintf(format, args...), useAdmit)
}

// standInAgent is the user agent of the fixture's stand-ins for Kubernetes' controllers.
const standInAgent = "ktest-stand-in"

// skippedFor is skipped for a step that a workload can live with: its Pods get defaults or a sidecar, or wait for
// their share of a quota. So for a stand-in's write it is advice, which must not hide the same for the test's own.
func (d *Detector) skippedFor(w write, c cause, sure bool, format string, args ...any) {
	if w.UserAgent == standInAgent {
		c.name, sure = c.name+" for a stand-in", false
	}
	d.skipped(c, sure, format, args...)
}

// write is a request on its way through admission. Old is nil for a create, and obj for a delete.
type write struct {
	*registry.Request
	old, obj kinds.Object
}

func (w write) latest() kinds.Object { return cmp.Or(w.obj, w.old) }

func (w write) creates() bool { return w.old == nil }

// String names the object.
func (w write) String() string {
	name := cmp.Or(w.latest().GetName(), w.latest().GetGenerateName())
	if w.Namespace != "" {
		name = w.Namespace + "/" + name
	}
	return w.Kind.Kind + " " + name
}

// Inspect is the registry's hook for writes.
func (d *Detector) Inspect(q *registry.Request, old *store.Entry, obj kinds.Object) {
	w := write{Request: q, obj: obj}
	if old != nil {
		w.old = old.Object
	}
	d.webhooks(w)
	d.policies(w)
	if obj == nil || !q.FromClient() {
		return
	}
	d.limitRanges(w)
	d.quotas(w)
	d.podSecurity(w)
	d.serviceAccount(w)
	d.validation(w)
	d.aggregation(w)
}

// list returns the stored objects of a resource, in a namespace or in all. They are read-only.
func list[T kinds.Object](d *Detector, group, resource, namespace string) (found []T) {
	scope := store.Scope{Resource: schema.GroupResource{Group: group, Resource: resource}, Namespace: namespace}
	entries, _, _ := d.Store.List(scope, 0) // The present cannot expire.
	for _, e := range entries {
		found = append(found, e.Object.(T))
	}
	return found
}

// get returns a stored object, or nil. It is read-only.
func get[T kinds.Object](d *Detector, group, resource, namespace, name string) (obj T) {
	if e := d.Store.Get(store.Key{Resource: schema.GroupResource{Group: group, Resource: resource}, Namespace: namespace, Name: name}); e != nil {
		obj = e.Object.(T)
	}
	return obj
}

func (d *Detector) namespaceLabels(name string) map[string]string {
	if namespace := get[*corev1.Namespace](d, "", "namespaces", "", name); namespace != nil {
		return namespace.Labels
	}
	return nil
}
