package ktest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/internal/standin"
)

// memory is the in-memory backend.
type memory struct {
	env    *Env
	server *apiserver.Server
}

func (m *memory) open() {
	e := m.env
	e.t.Helper()
	m.server = apiserver.New(apiserver.Options{Admit: e.settings.admit, Notify: e.notice, Accept: e.acceptedGaps(), Observe: func(c apiserver.Change) {
		e.changed(c.Before, c.After, c.UserAgent == controllerAgent)
		if e.standIns.set != nil {
			e.standIns.set.Observe(c.Before, c.After)
		}
		e.mirror(c)
	}})
	e.config, e.namespace = m.server.Config(), "default"
	m.installCRDs()
	for _, r := range e.settings.resources {
		e.must(m.server.Register(r))
	}
}

func (m *memory) close()                                  { m.server.Close() }
func (m *memory) needMemory(string) *apiserver.Server     { return m.server }
func (m *memory) serves(gvk schema.GroupVersionKind) bool { return m.server.Serves(gvk) }
func (m *memory) yield() (pending bool)                   { m.env.wait(); return false }
func (m *memory) awaitEvents()                            { m.awaitIdle() }
func (*memory) virtualTime() bool                         { return true }
func (*memory) tune(*controller.Options)                  {}
func (*memory) observe(*manager.Manager)                  {}
func (*memory) owns(object.Key) bool                      { return true }
func (*memory) namespaces() []string                      { return []string{metav1.NamespaceAll} }
func (*memory) creating(servedKind, string)               {}
func (*memory) deleting(servedKind, object.Key) func()    { return func() {} }

// awaitIdle waits until nothing in the bubble can go on without a timer, but lets
// the timers fire that a running pass or a reconnecting watch waits for.
func (m *memory) awaitIdle() {
	const reconnectStep, reconnectLimit = 50 * time.Millisecond, 20 * time.Second
	for e, waited := m.env, time.Duration(0); ; {
		if e.wait(); e.isPaused() || e.dead(nil) {
			return
		} else if deadlines := fromSubjects(e, subject.deadlines); len(deadlines) > 0 {
			e.awaitProgress(time.Until(slices.MinFunc(deadlines, time.Time.Compare)))
		} else if waited < reconnectLimit && slices.ContainsFunc(fromSubjects(e, subject.caches), m.reconnecting) {
			waited += reconnectStep
			e.sleep(reconnectStep)
		} else {
			return
		}
	}
}

// reconnecting reports whether a cache lacks a watch, and no fault is keeping it so.
func (m *memory) reconnecting(c manager.CacheState) bool {
	if c.Resource == nil {
		return m.serves(c.GVK)
	}
	open, blocked := m.env.watches(c.Resource.Resource.Resource)
	return open < c.Watches && !blocked
}

// updateView has nothing to do, since the stand-ins observe each change.
func (*memory) updateView(*standin.Set) {}

// installCRDs reads the files only without faults, since Explore's other runs would
// spend much of their time parsing a large one again.
func (m *memory) installCRDs() {
	e := m.env
	e.t.Helper()
	tr := e.trial
	if tr != nil && tr.clean != nil {
		for _, definition := range tr.clean.definitions {
			m.postCRD(definition)
		}
		return
	}
	if e.must(m.server.InstallCRDs(e.settings.crds...)); tr == nil {
		return
	}
	for _, crd := range e.storedObjects() {
		if crd.GetKind() != "CustomResourceDefinition" {
			continue
		}
		data, err := json.Marshal(map[string]any{
			"apiVersion": crd.GetAPIVersion(), "kind": crd.GetKind(), "spec": crd.Object["spec"],
			"metadata": map[string]any{"name": crd.GetName(), "labels": crd.GetLabels(), "annotations": crd.GetAnnotations(), "finalizers": crd.GetFinalizers()},
		})
		e.must(err)
		tr.definitions = append(tr.definitions, data)
	}
}

// postCRD uses no client, which would decode the answer.
func (m *memory) postCRD(definition []byte) {
	e := m.env
	e.t.Helper()
	url := e.config.Host + "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?fieldManager=InstallCRDs"
	req, err := http.NewRequestWithContext(e.ctx, http.MethodPost, url, bytes.NewReader(definition))
	e.must(err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := m.server.RoundTrip(req)
	e.must(err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusCreated {
		answer, _ := io.ReadAll(resp.Body) // It is in memory.
		e.t.Fatalf("ktest: a CRD of the clean run was refused in this one: %s", answer)
	}
}
