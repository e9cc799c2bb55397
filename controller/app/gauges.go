package app

import (
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/manager"
)

// stateMetrics reads its gauges off the Manager at each scrape, so they follow
// controllers and kinds as those come and go.
type stateMetrics struct {
	manager    *manager.Manager
	conditions conditionCounter

	workers, active, depth, delayed, unfinished, longest *prometheus.Desc
	byCondition, objects, synced, broken, heard, leading *prometheus.Desc
	shardHeld, replicas, waiting                         *prometheus.Desc
	all                                                  []*prometheus.Desc
}

func newStateMetrics(m *manager.Manager) *stateMetrics {
	s := &stateMetrics{manager: m}
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		desc := prometheus.NewDesc(name, help, labels, nil)
		s.all = append(s.all, desc)
		return desc
	}
	s.workers = gauge("controller_runtime_max_concurrent_reconciles", "How many passes may run at once.", "controller")
	s.active = gauge("controller_runtime_active_workers", "Passes under way.", "controller")
	s.depth = gauge("workqueue_depth", "Keys that wait for a worker.", "name", "controller", "priority")
	s.delayed = gauge("evenkeel_queue_delayed", "Keys that have a timer.", "controller")
	s.unfinished = gauge("workqueue_unfinished_work_seconds", "The ages of the passes under way, added up.", "name", "controller")
	s.longest = gauge("workqueue_longest_running_processor_seconds", "The age of the oldest pass under way.", "name", "controller")
	s.byCondition = gauge("evenkeel_objects", "The controller's objects, by condition.", "controller", "condition", "status")
	s.objects = gauge("evenkeel_cache_objects", "Objects in the cache.", "group", "version", "kind")
	s.synced = gauge("evenkeel_cache_synced", "1 once the cache has been filled.", "group", "version", "kind")
	s.broken = gauge("evenkeel_cache_broken_seconds", "How long the watch has been failing, or 0.", "group", "version", "kind")
	s.heard = gauge("evenkeel_cache_last_heard_timestamp_seconds", "When the watch last delivered anything, a bookmark included.", "group", "version", "kind")
	s.leading = gauge("leader_election_master_status", "1 on the leader and 0 on a standby, by the name of the Lease.", "name")
	s.shardHeld = gauge("evenkeel_shard_held", "1 for each shard whose objects get their passes on this replica, and 0 for the rest.", "name", "shard")
	s.replicas = gauge("evenkeel_shard_replicas", "The replicas among which the shards are divided.", "name")
	s.waiting = gauge("evenkeel_shard_waiting", "1 while a plain leader, or replicas with other shards, have the objects.", "name")
	return s
}

func (s *stateMetrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range s.all {
		out <- desc
	}
}

type gauges chan<- prometheus.Metric

func (out gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	out <- metric
}

func (s *stateMetrics) Collect(metrics chan<- prometheus.Metric) {
	out, controllers := gauges(metrics), s.manager.Controllers()
	for _, c := range controllers {
		s.collectQueue(out, c)
	}
	for key, n := range s.conditions.count(controllers) {
		out.set(s.byCondition, float64(n), key.controller, key.condition, string(key.status))
	}
	s.collectCaches(out)
	if election := s.manager.Options().Election; election != nil {
		out.set(s.leading, oneIf(s.manager.Leading()), election.Name)
	}
	if group := s.manager.Group(); group != nil {
		name, status, held := s.manager.Options().Election.Name, group.Status(), s.manager.HeldShards()
		for i := range status.Holders {
			out.set(s.shardHeld, oneIf(slices.Contains(held, i)), name, strconv.Itoa(i))
		}
		out.set(s.replicas, float64(len(status.Replicas)), name)
		out.set(s.waiting, oneIf(status.Waiting != ""), name)
	}
}

func (s *stateMetrics) collectQueue(out gauges, c *manager.Controller) {
	var active, unfinished, longest float64
	for _, pass := range c.Running() {
		age := time.Since(pass.Since).Seconds()
		active, unfinished, longest = active+1, unfinished+age, max(longest, age)
	}
	stats := c.Stats()
	name := c.Config.Name
	out.set(s.workers, float64(c.Config.Workers), name)
	out.set(s.active, active, name)
	out.set(s.depth, float64(stats.Ready), name, name, "")
	out.set(s.delayed, float64(stats.Delayed), name)
	out.set(s.unfinished, unfinished, name, name)
	out.set(s.longest, longest, name, name)
}

func (s *stateMetrics) collectCaches(out gauges) {
	// One kind can have several caches. They share a series, which shows the worst.
	type state struct {
		objects  int
		unsynced bool
		broken   time.Duration
		heard    time.Time
	}
	states := map[schema.GroupVersionKind]state{}
	for _, k := range s.manager.Kinds().All() {
		st, again := states[k.Resource.GVK]
		st.objects += k.Store.Len()
		st.unsynced = st.unsynced || !k.Health.IsSynced()
		if since, err := problemOf(k); err != nil && !excused(k, err) {
			st.broken = max(st.broken, time.Since(since))
		}
		if heard := k.Store.HeardAt(); !again || heard.Before(st.heard) {
			st.heard = heard
		}
		states[k.Resource.GVK] = st
	}
	for gvk, st := range states {
		labels := []string{gvk.Group, gvk.Version, gvk.Kind}
		out.set(s.objects, float64(st.objects), labels...)
		out.set(s.synced, oneIf(!st.unsynced), labels...)
		out.set(s.broken, st.broken.Seconds(), labels...)
		if !st.heard.IsZero() {
			out.set(s.heard, float64(st.heard.UnixMilli())/1000, labels...)
		}
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
