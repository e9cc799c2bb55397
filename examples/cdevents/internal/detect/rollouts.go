package detect

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/record"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/workload"
)

// maxTemplates is how many earlier Pod templates of each fate are remembered.
const maxTemplates = 20

func (s *step) followDeployment() error {
	d := s.View.Deployment
	if s.State.Deployment != nil && (d == nil || d.UID != s.State.Deployment.UID) {
		s.remove()
	}
	if d == nil || d.DeletionTimestamp != nil {
		return nil
	}
	if s.State.Deployment == nil {
		s.State.Deployment, s.Told = &record.Deployment{UID: d.UID}, false
	}
	s.rename(d)
	if rollout, ok := workload.RolloutOf(d); ok {
		if err := s.followRollout(s.State.Deployment, rollout); err != nil {
			return err
		}
	}
	s.followScale(s.State.Deployment)
	return nil
}

func (s *step) remove() {
	s.resolve(&s.RolloutIncident, gone)
	s.tellIfOn(event.Event{ID: event.NewID(string(s.State.Deployment.UID), "removed"), Type: event.Removed, Time: s.when(s.Now)}, data{})
	s.State.Deployment = nil
}

func (s *step) followRollout(history *record.Deployment, r workload.Rollout) error {
	switch last := latest(history); {
	case last == nil && s.predates(r):
		history.Running, history.Completed = s.newRollout(r), []string{r.Template}
		history.Running.Time = s.when(cmp.Or(r.CompletedAt, s.View.Deployment.CreationTimestamp.Time))
	case last == nil:
		s.begin(history, r)
	case r.Revision != 0 && r.Revision < last.Revision && r.Template == last.Template:
		// An exported manifest has overwritten the revision, or the count has started
		// again. Either way, only the template can tell the next rollout from this one.
		last.Revision = 0
	case !same(last, r):
		s.begin(history, r)
	case outdated(history, r):
		return nil
	}
	if !r.Complete && !completedUnseen(history, r) {
		if r.Failure != "" {
			s.failRollout(r)
		}
		return nil
	}
	if history.Pending != nil {
		if err := s.complete(history, r); err != nil {
			return err
		}
	}
	s.resolve(&s.RolloutIncident, recovered)
	return nil
}

// predates reports whether r was complete before the program first ran.
func (s *step) predates(r workload.Rollout) bool {
	if !s.inherited() {
		return false
	}
	if r.CompletedAt.IsZero() { // It is paused, or has no progress deadline.
		return r.Complete
	}
	return r.CompletedAt.Before(s.Since)
}

// inherited reports whether the Deployment has a past that is not to be told.
func (s *step) inherited() bool {
	return !s.AnnounceExisting && s.View.Deployment.CreationTimestamp.Time.Before(s.Since)
}

// same prefers revisions, since a fingerprint also changes when Kubernetes gains a default.
func same(known *record.Rollout, r workload.Rollout) bool {
	if known.Revision != 0 && r.Revision != 0 {
		return known.Revision == r.Revision
	}
	return known.Template == r.Template
}

// outdated reports whether r has another template under the pending revision. On a
// way back, the Deployment controller saves the status a sync before the revision.
func outdated(history *record.Deployment, r workload.Rollout) bool {
	p := history.Pending
	return p != nil && p.Template != r.Template && (p.Artifact != event.Purl(r.Image) || slices.Contains(history.Completed, r.Template))
}

// completedUnseen reports whether the pending rollout was complete, and has since
// lost a replica or been scaled up. A way back can leave the condition as it was,
// so there it proves nothing.
func completedUnseen(history *record.Deployment, r workload.Rollout) bool {
	return history.Pending != nil && r.Replaced && !r.CompletedAt.IsZero() && !slices.Contains(history.Completed, r.Template) &&
		(history.Running == nil || r.CompletedAt.After(history.Running.Time))
}

func (s *step) newRollout(r workload.Rollout) *record.Rollout {
	d := s.View.Deployment
	which := "revision " + strconv.FormatInt(r.Revision, 10)
	if r.Revision == 0 {
		which = "generation " + strconv.FormatInt(d.Generation, 10)
	}
	// With the template, the ID stays unique if someone resets the revision.
	id := event.NewID(string(d.UID), which, r.Template)
	return &record.Rollout{ID: id, Revision: r.Revision, Template: r.Template, Artifact: event.Purl(r.Image), Time: s.when(s.Now)}
}

func (s *step) begin(history *record.Deployment, r workload.Rollout) {
	if history.Pending != nil {
		history.Abandoned = remember(history.Abandoned, history.Pending.Template)
	}
	p := s.newRollout(r)
	history.Pending = p
	if r.Complete || completedUnseen(history, r) { // Its start was missed, and cannot have been after its end.
		p.Time = s.completion(history, r)
	}
	s.tellIfOn(event.Event{ID: event.NewID(p.ID, "started"), Type: event.Started, Time: p.Time, Artifact: p.Artifact}, s.rolloutData(history, r))
}

func (s *step) complete(history *record.Deployment, r workload.Rollout) error {
	t, err := s.classify(history, r)
	if err != nil {
		return err
	}
	p := history.Pending
	p.Time, p.Told = s.completion(history, r), s.Rules.Events[t]
	s.tellIfOn(event.Event{ID: p.ID, Type: t, Time: p.Time, Artifact: p.Artifact}, s.rolloutData(history, r))
	history.Running, history.Pending, history.Completed = p, nil, remember(history.Completed, r.Template)
	return nil
}

func (s *step) classify(history *record.Deployment, r workload.Rollout) (event.Type, error) {
	switch {
	case history.Running == nil && (!s.inherited() || r.Revision <= 1):
		return event.Deployed, nil
	case slices.Contains(history.Completed, r.Template):
		return event.RolledBack, nil
	case slices.Contains(history.Abandoned, r.Template), r.Revision == 0: // A second try is no way back.
		return event.Upgraded, nil
	}
	// The template may have run before anyone was watching.
	if revived, err := s.Revived(); err != nil || revived {
		return event.RolledBack, err
	}
	return event.Upgraded, nil
}

func (s *step) rolloutData(history *record.Deployment, r workload.Rollout) data {
	d := data{Revision: r.Revision, Images: map[string]string{}, Replicas: new(workload.Replicas(s.View.Deployment))}
	for container, image := range r.Images {
		d.Images[container] = event.Purl(image)
	}
	if history.Running != nil {
		d.PreviousArtifactID = history.Running.Artifact
	}
	return d
}

func (s *step) followScale(history *record.Deployment) {
	d, before := s.View.Deployment, history.Replicas
	if history.Replicas = nil; !s.Rules.Events[event.Scaled] {
		return
	}
	history.Replicas = new(workload.Replicas(d))
	if before != nil && *before != *history.Replicas {
		id := event.NewID(string(d.UID), "scaled", strconv.FormatInt(d.Generation, 10))
		s.tell(event.Event{ID: id, Type: event.Scaled, Time: s.when(s.Now)}, data{Replicas: history.Replicas, PreviousReplicas: before})
	}
}

func (s *step) tellIfOn(e event.Event, d data) {
	if s.Rules.Events[e.Type] {
		s.tell(e, d)
	}
}

// latest returns the newest rollout of a history, or nil.
func latest(history *record.Deployment) *record.Rollout {
	if history == nil {
		return nil
	}
	return cmp.Or(history.Pending, history.Running)
}

func remember(templates []string, template string) []string {
	templates = append(slices.DeleteFunc(templates, func(t string) bool { return t == template }), template)
	return templates[max(0, len(templates)-maxTemplates):]
}

// completion distrusts a time that is not after the last rollout's: one that
// needs no new Pod leaves the condition as it was.
func (s *step) completion(history *record.Deployment, r workload.Rollout) time.Time {
	if history.Running != nil && !r.CompletedAt.After(history.Running.Time) {
		return s.when(s.Now)
	}
	return s.when(r.CompletedAt)
}
