// Package detect compares what has been told about a service with how it is now,
// and makes the events that close the gap. It reads no cluster and no clock.
//
// Since it looks at levels and not at changes, a pass that is repeated, late or
// on another replica makes no event twice.
package detect

import (
	"cmp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/record"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/workload"
)

// Severities lists them from the least to the worst.
func Severities() []string { return []string{"info", "warning", "error", "critical"} }

// Rules say what is worth an event.
type Rules struct {
	Source string
	// Events holds the types that are on, other than those of incidents.
	Events map[event.Type]bool
	// Severity has a key for each trouble that is on.
	Severity   map[workload.Trouble]string
	Thresholds workload.Thresholds
	// AnnounceExisting tells of rollouts that were complete before View.Since too.
	AnnounceExisting bool
}

// View is a service as it is now.
type View struct {
	Now time.Time
	// Since is when the program first ran in this cluster.
	Since time.Time
	// Hidden is set if the service is outside the namespaces or the selector, so
	// that nothing is known of it.
	Hidden bool
	// Deployment is shrunk. It is nil if it is gone, or the service is of another kind.
	Deployment *appsv1.Deployment
	// Pods are shrunk. While no Pod incident is open, the suspects are enough.
	Pods []*corev1.Pod
	// Name runs the templates.
	Name func(metav1.Object) record.Names
	// Revived reports whether the Deployment has gone back to an earlier ReplicaSet.
	Revived func() (bool, error)
}

// Result is what follows from a View.
type Result struct {
	Events []event.Event
	// Recheck, if set, is when the passing of time alone will make a difference.
	Recheck time.Time
}

// step is one call of Advance.
type step struct {
	*Rules
	View
	*record.State
	Result
}

// Advance brings state up to date. After an error, state must be thrown away.
func (r *Rules) Advance(state *record.State, view View) (Result, error) {
	s := &step{Rules: r, View: view, State: state}
	if view.Hidden {
		// The history stays, so that a service which comes back is not deployed again.
		if s.PodIncident != nil && s.State.Deployment != nil {
			s.Accounted = s.when(s.Now) // Nor are its terminations told again.
		}
		s.resolve(&s.RolloutIncident, unwatched)
		s.resolve(&s.PodIncident, unwatched)
		return s.Result, nil
	}
	if err := s.followDeployment(); err != nil {
		return Result{}, err
	}
	s.followPods()
	return s.Result, nil
}

// rename takes the names from obj. Events about one subject must agree on its ID.
func (s *step) rename(obj metav1.Object) {
	names := s.Name(obj)
	if s.Told {
		names.Subject, names.Environment = s.Names.Subject, s.Names.Environment
	}
	s.Names = names
}

// tell adds an event, which is about the service unless it says otherwise.
func (s *step) tell(e event.Event, d data) {
	e.Source = cmp.Or(e.Source, s.Source)
	e.Subject, e.Environment = cmp.Or(e.Subject, s.Names.Subject), cmp.Or(e.Environment, s.Names.Environment)
	d.Namespace, d.Kind, d.Name = s.Service.Namespace, s.Service.Kind, s.Service.Name
	e.Data = d.with(s.Names.Data)
	s.Result.Events, s.Told = append(s.Result.Events, e), true
}

// when returns a time that an object gave, or now if it gave none or its clock is ahead.
func (s *step) when(t time.Time) time.Time {
	if t.IsZero() || t.After(s.Now) {
		t = s.Now
	}
	return t.UTC().Truncate(time.Second)
}
