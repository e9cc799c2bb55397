// Package standin plays the controllers, the scheduler and the kubelet that a test's cluster lacks.
//
// The stand-ins have no goroutine. The fixture calls [Set.Round] whenever the controllers under test are
// idle, and each stand-in then takes one step for each object that needs one. So those controllers see
// every stage of a rollout, and in the same order in each run.
package standin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Role is a stand-in that a test can choose.
type Role string

// The roles.
const (
	Deployments  Role = "Deployments"
	StatefulSets Role = "StatefulSets"
	DaemonSets   Role = "DaemonSets"
	Jobs         Role = "Jobs"
	Pods         Role = "Pods"
	Claims       Role = "Claims"
	Budgets      Role = "Budgets"
)

// Roles returns all roles.
func Roles() []Role {
	return []Role{Deployments, StatefulSets, DaemonSets, Jobs, Pods, Claims, Budgets}
}

// Options configures a [Set].
type Options struct {
	Roles []Role
	// Delay is how long a Pod takes to start, to stop and, for a Job, to finish, and a claim to grow.
	// With 0 nothing waits for the clock, not even minReadySeconds or a Job's backoff.
	Delay time.Duration
	// Fails reports whether a Pod's containers crash. It must not change the Pod.
	Fails func(*corev1.Pod) bool
	// Tell gets a line for the test's timeline.
	Tell func(string)
	// Advise is called, once for each cause, when the test meets something that is not modelled.
	Advise func(string)
	// Wrote is called after each write, to let the controllers under test react.
	Wrote func()
}

// Set is the stand-ins of one test, and their view of its cluster. Only [Set.Observe] may be called concurrently.
type Set struct {
	Options
	ctx context.Context

	claims       *table[*corev1.PersistentVolumeClaim]
	pods         *table[*corev1.Pod]
	revisions    *table[*appsv1.ControllerRevision]
	replicaSets  *table[*appsv1.ReplicaSet]
	deployments  *table[*appsv1.Deployment]
	statefulSets *table[*appsv1.StatefulSet]
	daemonSets   *table[*appsv1.DaemonSet]
	jobs         *table[*batchv1.Job]
	cronJobs     *table[*batchv1.CronJob]
	budgets      *table[*policyv1.PodDisruptionBudget]
	nodes        *table[*corev1.Node]
	// tables has dependents before their owners, and steps has them in the order of a round.
	tables, steps []anyTable

	// made has the metadata with which the stand-ins created each of their objects.
	made map[types.UID]metav1.Object
	// names counts the names generated from each prefix.
	names map[object.Key]int
	// advised has the advice that has been given.
	advised map[string]bool
	// progress is set by a write in the present round.
	progress bool

	mu    sync.Mutex
	inbox map[address]*unstructured.Unstructured // nil for a deletion
}

type address struct {
	table anyTable
	key   object.Key
}

// New returns stand-ins that write through config.
func New(ctx context.Context, config *rest.Config, options Options) (*Set, error) {
	s := &Set{
		Options: options, ctx: ctx, advised: map[string]bool{},
		made: map[types.UID]metav1.Object{}, names: map[object.Key]int{}, inbox: map[address]*unstructured.Unstructured{},
	}
	core, coreErr := newClient(config, corev1.SchemeGroupVersion)
	apps, appsErr := newClient(config, appsv1.SchemeGroupVersion)
	batch, batchErr := newClient(config, batchv1.SchemeGroupVersion)
	policy, policyErr := newClient(config, policyv1.SchemeGroupVersion)
	if err := errors.Join(coreErr, appsErr, batchErr, policyErr); err != nil {
		return nil, err
	}
	s.claims = newTable[*corev1.PersistentVolumeClaim](s, core, "persistentvolumeclaims")
	s.pods = newTable[*corev1.Pod](s, core, "pods")
	s.revisions = newTable[*appsv1.ControllerRevision](s, apps, "controllerrevisions")
	s.replicaSets = newTable[*appsv1.ReplicaSet](s, apps, "replicasets")
	s.deployments = newTable[*appsv1.Deployment](s, apps, "deployments")
	s.statefulSets = newTable[*appsv1.StatefulSet](s, apps, "statefulsets")
	s.daemonSets = newTable[*appsv1.DaemonSet](s, apps, "daemonsets")
	s.jobs = newTable[*batchv1.Job](s, batch, "jobs")
	s.cronJobs = newTable[*batchv1.CronJob](s, batch, "cronjobs")
	s.budgets = newTable[*policyv1.PodDisruptionBudget](s, policy, "poddisruptionbudgets")
	s.nodes = newTable[*corev1.Node](s, core, "nodes")
	s.steps = []anyTable{s.claims, s.pods, s.budgets, s.deployments, s.replicaSets, s.statefulSets, s.daemonSets, s.jobs, s.cronJobs, s.revisions}
	for _, role := range options.Roles {
		switch role {
		case Deployments:
			s.deployments.sync, s.replicaSets.sync = newDeployments(s).sync, newReplicaSets(s).sync
		case StatefulSets:
			s.statefulSets.sync = newStatefulSets(s).sync
		case DaemonSets:
			s.daemonSets.sync = newDaemonSets(s).sync
		case Jobs:
			s.jobs.sync, s.cronJobs.sync = newJobs(s).sync, s.adviseOnCronJob
		case Pods:
			s.pods.sync = newKubelet(s).sync
		case Claims:
			s.claims.sync = newVolumes(s).sync
		case Budgets:
			s.budgets.sync = newBudgets(s).sync
		default:
			return nil, fmt.Errorf("there is no stand-in for %q; choose from %v", role, Roles())
		}
	}
	return s, nil
}

// Plays reports whether a role was chosen.
func (s *Set) Plays(role Role) bool { return slices.Contains(s.Roles, role) }

// Watches reports whether the stand-ins react to the objects of a resource.
func (s *Set) Watches(group, resource string) bool {
	return slices.ContainsFunc(s.tables, func(t anyTable) bool { return t.serves(group, resource) })
}

func (s *Set) tableOf(apiVersion, kind string) anyTable {
	for _, t := range s.tables {
		if t.holds(apiVersion, kind) {
			return t
		}
	}
	return nil
}

// Observe notes a stored change of any kind. Either side may be nil.
func (s *Set) Observe(before, after *unstructured.Unstructured) {
	obj := after
	if obj == nil {
		obj = before
	}
	if t := s.tableOf(obj.GetAPIVersion(), obj.GetKind()); t != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inbox[address{t, object.KeyOf(obj)}] = after
	}
}

// Relist takes the place of [Set.Observe] on a server that has no hook for changes. It lists
// dependents first, so that a new owner is never missing and an orphaning one never looks alive.
func (s *Set) Relist(list func(schema.GroupVersionKind) []*unstructured.Unstructured) {
	for _, t := range s.tables {
		items := list(t.kind())
		s.mu.Lock()
		for _, key := range t.keys() {
			s.inbox[address{t, key}] = nil
		}
		for _, item := range items {
			s.inbox[address{t, object.KeyOf(item)}] = item
		}
		s.mu.Unlock()
	}
}

// refresh brings the view up to date with what has been observed.
func (s *Set) refresh() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for at, obj := range s.inbox {
		if err := at.table.load(at.key, obj); err != nil {
			return err
		}
	}
	clear(s.inbox)
	return nil
}

// Round lets each stand-in take a step, and reports whether another round should follow.
func (s *Set) Round() (progress bool, err error) {
	s.progress = false
	for _, t := range s.steps {
		if err := t.step(); err != nil {
			return false, err
		}
	}
	if !s.progress { // A wait that the next round ends would only crowd the timeline.
		for _, t := range s.steps {
			t.tellWaits()
			t.adviseOnRefusals()
		}
		s.adviseOnGates()
	}
	return s.progress, nil
}

// Next returns the earliest time at which a stand-in has something to do, or the zero time.
func (s *Set) Next() (next time.Time) {
	for _, t := range s.steps {
		next = earlier(next, t.next())
	}
	return next
}

// RecheckPods makes the next round ask [Options.Fails] about every Pod.
func (s *Set) RecheckPods() { s.pods.wakeAll() }

// Rounds returns how many rounds a rollout of all Pods, one after another, may take.
func (s *Set) Rounds() (rounds int) {
	const perPod = 10
	for _, pod := range s.pods.objects {
		if pod.Status.Phase != corev1.PodFailed { // A Job can leave any number of those.
			rounds += perPod
		}
	}
	return rounds
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// wait returns how long the stand-ins take for something that takes d in a cluster.
func (s *Set) wait(d time.Duration) time.Duration {
	if s.Delay == 0 {
		return 0
	}
	return d
}

func seconds[N int32 | int64](n N) time.Duration { return time.Duration(n) * time.Second }

// now is the time as the server would store it.
func now() metav1.Time { return metav1.Now().Rfc3339Copy() }
