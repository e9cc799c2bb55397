package app

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// maxObjects is how many objects one answer lists.
const maxObjects = 200

type debugPage struct {
	manager *manager.Manager
	history *history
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

func (d *debugPage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	get := func(key string) string { return strings.TrimSpace(r.URL.Query().Get(key)) }
	q, format := query{get("controller"), get("namespace"), get("name")}, get("format")
	if namespace, name, ok := strings.Cut(q.Name, "/"); ok { // As logs and kubectl write it.
		q.Namespace, q.Name = namespace, name
	}
	controllers := d.manager.Controllers()
	if names := namesOf(controllers); q.Controller != "" && !slices.Contains(names, q.Controller) {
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
		_, err = io.WriteString(w, d.report(controllers, q).html())
	case format == "json", format == "":
		w.Header().Set("Content-Type", "application/json")
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(d.report(controllers, q))
	default:
		http.Error(w, "format must be html or json", http.StatusBadRequest)
	}
	if err != nil {
		d.manager.Options().Log.V(1).Info("Cannot send the debug page", "err", err.Error())
	}
}

func namesOf(controllers []*manager.Controller) (names []string) {
	for _, c := range controllers {
		names = append(names, c.Config.Name)
	}
	return names
}

func (d *debugPage) report(controllers []*manager.Controller, q query) report {
	r := report{
		Query: q, Now: time.Now().UTC(), Leading: d.manager.Leading(),
		Controllers: []controllerState{}, Caches: []cacheState{}, Objects: []objectState{},
	}
	if elector := d.manager.Elector(); elector != nil {
		status := elector.Status()
		r.Leader, r.LeaseError = status.Holder, textOf(status.Err)
	}
	if group := d.manager.Group(); group != nil {
		status := group.Status()
		r.Leader, r.LeaseError, r.Shards = status.Leader, textOf(status.Err), describeShards(d.manager, status)
	}
	for _, k := range d.manager.Kinds().All() {
		_, problem := problemOf(k)
		r.Caches = append(r.Caches, cacheState{k.Resource.GVK.GroupKind().String(), k.Health.IsSynced(), k.Store.Len(), k.Split(), k.Store.HeardAt().UTC(), textOf(problem)})
	}

	// Running passes come first, then objects in trouble, then the rest.
	views, keys := map[string]controllerView{}, []trailKey{}
	for _, c := range controllers {
		view := d.view(c, r.Shards)
		views[c.Config.Name], r.Controllers = view, append(r.Controllers, view.controllerState)
		for _, pass := range view.running {
			keys = append(keys, trailKey{c.Config.Name, pass.Key})
		}
	}
	for _, t := range d.history.all() {
		// What has gone is stuck no longer, and shows only when it is asked for.
		if view, ok := views[t.controller]; ok && (q.Name != "" || view.entry(t.object) != nil) {
			keys = append(keys, t.trailKey)
		}
	}
	if q.Name != "" { // It may have had no pass, or none that is remembered.
		for _, c := range controllers {
			key := object.Key{Namespace: q.Namespace, Name: q.Name}
			if view, info := views[c.Config.Name], c.Config.For.Resource.Known(); view.shards.isElsewhere(key) && info != nil && info.Namespaced == (q.Namespace != "") {
				keys = append(keys, trailKey{c.Config.Name, key})
			}
			for _, e := range c.Config.For.Store.List(q.Namespace, nil, cache.Interest{}) {
				if e.Object.GetName() == q.Name {
					keys = append(keys, trailKey{c.Config.Name, e.Key()})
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
		o := views[key.controller].describe(key.object, d.history.get(key))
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
	return clip(err.Error())
}

// controllerView is a controller at one moment.
type controllerView struct {
	controllerState
	config *loop.Config
	// loops are those that give passes.
	loops []*loop.Loop
	// shards is nil unless the controller is sharded.
	shards  *shardsState
	running []loop.Running
}

func (d *debugPage) view(c *manager.Controller, shards *shardsState) controllerView {
	v := controllerView{config: &c.Config}
	v.Name, v.Kind, v.Workers = c.Config.Name, c.Config.For.Resource.GVK.Kind, c.Config.Workers
	stats, loops := c.Stats(), c.Loops()
	v.running, v.loops = c.Running(), slices.DeleteFunc(slices.Clone(loops), func(l *loop.Loop) bool { return !l.Started() })
	v.Running, v.Queued, v.Timers = len(v.running), stats.Ready, stats.Delayed
	if d.manager.Sharded(c.Config) {
		v.shards = shards
	}
	switch {
	case len(v.loops) > 0:
		v.State = "running"
	case v.shards != nil && len(loops) == 0:
		v.State = "holding no shard"
	case !c.Config.For.Fresh().IsSynced():
		v.State = "waiting for its cache"
	case !d.manager.Leading() && !c.Config.EveryReplica && v.shards == nil:
		v.State = "on standby"
	case v.Running > 0:
		v.State = "stopping"
	case len(loops) > 0 && len(c.Config.StartAfter) > 0:
		v.State = "waiting for " + strings.Join(c.Config.StartAfter, ", ")
	default:
		v.State = "not running"
	}
	return v
}

func (v controllerView) entry(key object.Key) *cache.Entry {
	return v.config.For.Store.Get(key, cache.Interest{})
}

func (v controllerView) describe(key object.Key, t trail) objectState {
	o := objectState{Controller: v.Name, Kind: v.Kind, Namespace: key.Namespace, Name: key.Name, Passes: []passRecord{}}
	e := v.entry(key)
	if e == nil || e.Object.GetUID() == t.uid {
		o.Passes = append(o.Passes, t.passes...)
	}
	own := slices.IndexFunc(v.loops, func(l *loop.Loop) bool { return l.Has(key) })
	if own >= 0 {
		if due, ok := v.loops[own].Due(key); ok {
			o.NextPass = due.UTC()
		}
	}
	running := slices.IndexFunc(v.running, func(pass loop.Running) bool { return pass.Key == key })
	switch {
	case running >= 0:
		pass := v.running[running]
		o.RunningSince, o.State = pass.Since.UTC(), fmt.Sprintf("in a pass for %v", duration(time.Since(pass.Since)))
		if time.Now().After(pass.HungAt) {
			o.State += ", which ignores its deadline"
		}
	case own < 0 && v.shards != nil:
		o.State = v.shards.whereIs(key)
	case e == nil:
		o.State = "gone"
	case own < 0:
		o.State = "its controller is " + v.State
	case !o.NextPass.IsZero():
		o.State = fmt.Sprintf("next pass in %v, or when something that it read changes", duration(max(time.Until(o.NextPass), 0)))
	case !v.claims(e):
		o.State = "not claimed by this controller"
	case len(o.Passes) == 0:
		o.State = "no pass is remembered"
	default:
		o.State = "next pass when something that it read changes"
	}
	if e != nil && e.Terminating() {
		o.State = "being deleted; " + o.State
	}
	return o
}

func (v controllerView) claims(e *cache.Entry) bool {
	claimed := true
	if v.config.Claims != nil && v.config.For.Options.Mode != kind.OnDemand { // There, Claims needs more than is cached.
		// A panic is the result of the object's pass, and shows there.
		_ = loop.Protect(func() error {
			claimed = v.config.Claims(e.Copy())
			return nil
		})
	}
	return claimed
}
