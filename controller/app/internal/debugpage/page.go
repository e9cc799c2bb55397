// Package debugpage serves a page, as HTML or JSON, that tells why each object
// was last reconciled and what it waits for.
package debugpage

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// maxObjects is how many objects one answer lists.
const maxObjects = 200

type handler struct {
	manager *manager.Manager
	history *history
}

// New returns the page of m. It remembers the passes from now on.
func New(m *manager.Manager) http.Handler {
	h := &handler{m, newHistory(historyBytes)}
	m.Observe(h.history.observe)
	return h
}

// report is the answer, in both formats.
type report struct {
	Query       query             `json:"-"`
	Now         time.Time         `json:"now"`
	Leading     bool              `json:"leading"`
	Leader      string            `json:"leader,omitempty"`
	LeaseError  string            `json:"leaseError,omitempty"`
	Shards      *shardsState      `json:"shards,omitempty"`
	Controllers []controllerState `json:"controllers"`
	Caches      []cacheState      `json:"caches"`
	Objects     []objectState     `json:"objects"`
	// Truncated is set if more objects match.
	Truncated bool `json:"truncated,omitempty"`
}

// query picks objects. An empty field matches all.
type query struct{ Controller, Namespace, Name string }

type controllerState struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	State   string `json:"state"`
	Workers int    `json:"workers"`
	Running int    `json:"running"`
	Queued  int    `json:"queued"`
	Timers  int    `json:"timers"`
}

type cacheState struct {
	Kind    string `json:"kind"`
	Synced  bool   `json:"synced"`
	Objects int    `json:"objects"`
	// Share is set if the cache leaves out the objects of other replicas.
	Share   bool      `json:"share,omitempty"`
	HeardAt time.Time `json:"heardAt,omitzero"`
	Problem string    `json:"problem,omitempty"`
}

type objectState struct {
	Controller string `json:"controller"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// State says in a few words what the object is waiting for.
	State        string       `json:"state"`
	RunningSince time.Time    `json:"runningSince,omitzero"`
	NextPass     time.Time    `json:"nextPass,omitzero"`
	Passes       []passRecord `json:"passes"`
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	get := func(key string) string { return strings.TrimSpace(r.URL.Query().Get(key)) }
	q, format := query{get("controller"), get("namespace"), get("name")}, get("format")
	if namespace, name, ok := strings.Cut(q.Name, "/"); ok { // As logs and kubectl write it.
		q.Namespace, q.Name = namespace, name
	}
	snapshot := h.manager.Snapshot()
	var names []string
	for _, c := range snapshot.Controllers {
		names = append(names, c.Name)
	}
	if q.Controller != "" && !slices.Contains(names, q.Controller) {
		http.Error(w, fmt.Sprintf("unknown controller %q; there are %s", q.Controller, strings.Join(names, ", ")), http.StatusNotFound)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'")
	var err error
	switch {
	case format == "html", format == "" && strings.Contains(r.Header.Get("Accept"), "text/html"):
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, err = io.WriteString(w, h.report(snapshot, q).html())
	case format == "json", format == "":
		w.Header().Set("Content-Type", "application/json")
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(h.report(snapshot, q))
	default:
		http.Error(w, "format must be html or json", http.StatusBadRequest)
	}
	if err != nil {
		h.manager.Options().Log.V(1).Info("Cannot send the debug page", "err", err.Error())
	}
}

func (h *handler) report(s manager.Snapshot, q query) report {
	r := report{
		Query: q, Now: time.Now().UTC(), Leading: s.Election.Leading, Leader: s.Election.Leader, LeaseError: textOf(s.Election.Err),
		Controllers: []controllerState{}, Caches: []cacheState{}, Objects: []objectState{},
	}
	if s.Election.Shards != nil {
		r.Shards = describeShards(s.Election.Shards)
	}
	for _, c := range s.Caches {
		objects, heardAt := c.Cache.Stats()
		r.Caches = append(r.Caches, cacheState{c.GVK.GroupKind().String(), c.Synced, objects, c.Split, heardAt.UTC(), textOf(c.Problem)})
	}

	// Running passes come first, then objects in trouble, then the rest.
	controllers, keys := map[string]manager.ControllerState{}, []trailKey{}
	for _, c := range s.Controllers {
		controllers[c.Name] = c
		r.Controllers = append(r.Controllers, controllerState{c.Name, c.Kind, c.Phase, c.Workers, len(c.Running), c.Queue.Ready, c.Queue.Delayed})
		for _, pass := range c.Running {
			keys = append(keys, trailKey{c.Name, pass.Key})
		}
	}
	for _, t := range h.history.all() {
		// What has gone is stuck no longer, and shows only when it is asked for.
		if c, ok := controllers[t.controller]; ok && (q.Name != "" || c.Controller.Cache().Get(t.object) != nil) {
			keys = append(keys, t.trailKey)
		}
	}
	if q.Name != "" { // It may have had no pass, or none that is remembered.
		for _, c := range s.Controllers {
			key := object.Key{Namespace: q.Namespace, Name: q.Name}
			if c.Sharded && r.Shards.isElsewhere(key) && c.Resource != nil && c.Resource.Namespaced == (q.Namespace != "") {
				keys = append(keys, trailKey{c.Name, key})
			}
			for _, obj := range c.Controller.Cache().List(q.Namespace) {
				if obj.GetName() == q.Name {
					keys = append(keys, trailKey{c.Name, object.KeyOf(obj)})
				}
			}
		}
	}
	listed := map[trailKey]bool{}
	for _, key := range keys {
		if listed[key] || !q.matches(key) {
			continue
		}
		if r.Truncated = len(r.Objects) == maxObjects; r.Truncated {
			break
		}
		listed[key] = true
		o := r.describe(controllers[key.controller], key.object, h.history.get(key))
		if q.Name == "" {
			o.Passes = o.Passes[:min(len(o.Passes), 1)]
		}
		r.Objects = append(r.Objects, o)
	}
	return r
}

func (q query) matches(key trailKey) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(q.Controller, key.controller) && is(q.Namespace, key.object.Namespace) && is(q.Name, key.object.Name)
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return shorten(err.Error())
}

func (r report) describe(c manager.ControllerState, key object.Key, t trail) objectState {
	obj := c.Controller.Cache().Get(key)
	due, here := c.Controller.NextPass(key)
	o := objectState{Controller: c.Name, Kind: c.Kind, Namespace: key.Namespace, Name: key.Name, NextPass: due.UTC(), Passes: []passRecord{}}
	if obj == nil || obj.GetUID() == t.uid {
		o.Passes = append(o.Passes, t.passes...)
	}
	running := slices.IndexFunc(c.Running, func(pass loop.Running) bool { return pass.Key == key })
	switch {
	case running >= 0:
		pass := c.Running[running]
		o.RunningSince, o.State = pass.Since.UTC(), fmt.Sprintf("in a pass for %v", duration(time.Since(pass.Since)))
		if time.Now().After(pass.HungAt) {
			o.State += ", which ignores its deadline"
		}
	case !here && c.Sharded:
		o.State = r.Shards.whereIs(key)
	case obj == nil:
		o.State = "gone"
	case !here:
		o.State = "its controller is " + c.Phase
	case !o.NextPass.IsZero():
		o.State = fmt.Sprintf("next pass in %v, or when something that it read changes", duration(max(time.Until(o.NextPass), 0)))
	case c.Controller.Disclaims(obj):
		o.State = "not claimed by this controller"
	case len(o.Passes) == 0:
		o.State = "no pass is remembered"
	default:
		o.State = "next pass when something that it read changes"
	}
	if obj != nil && obj.GetDeletionTimestamp() != nil {
		o.State = "being deleted; " + o.State
	}
	return o
}
