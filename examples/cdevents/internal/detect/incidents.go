package detect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/record"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/workload"
)

// resolution is why an incident ended.
type resolution string

const (
	recovered resolution = "recovered"
	gone      resolution = "gone"
	unwatched resolution = "unwatched"
)

func (s *step) failRollout(r workload.Rollout) {
	severity, on := s.Severity[workload.RolloutFailed]
	if !on || s.RolloutIncident != nil {
		return
	}
	rollout := latest(s.State.Deployment)
	s.RolloutIncident = s.open(workload.RolloutFailed, s.when(r.FailedAt), rollout.ID)
	s.RolloutIncident.Severity, s.RolloutIncident.Artifact = severity, rollout.Artifact
	description := "The rollout of " + s.Service.Name + " has passed its progress deadline"
	s.tellIncident(s.RolloutIncident, event.Detected, s.RolloutIncident.Time, description,
		data{Message: r.Failure, Rollout: latestRollout(s.State.Deployment)})
}

// followPods keeps one incident for all replicas and all their troubles, since
// a container that runs out of memory soon has three.
func (s *step) followPods() {
	worst, sick := s.worstSymptom()
	switch open := s.PodIncident; {
	case open == nil && sick:
		if s.State.Deployment == nil {
			s.rename(worst.Pod)
		}
		s.PodIncident = s.open(worst.Trouble, s.when(worst.Time), string(worst.Pod.UID))
		s.detect(worst, false)
	case open == nil:
	case sick && rank(s.Severity[worst.Trouble]) > rank(open.Severity):
		s.detect(worst, true)
	default:
		s.awaitRecovery()
	}
	if len(s.Pods) == 0 {
		s.Accounted = time.Time{}
	}
}

func (s *step) worstSymptom() (workload.Symptom, bool) {
	accounted := s.Since.Add(-time.Second)
	if s.Accounted.After(accounted) {
		accounted = s.Accounted
	}
	var symptoms []workload.Symptom
	for _, pod := range s.Pods {
		for _, symptom := range s.Thresholds.Symptoms(pod, s.Now, accounted) {
			if _, on := s.Severity[symptom.Trouble]; on {
				symptoms = append(symptoms, symptom)
			}
		}
	}
	if len(symptoms) == 0 {
		return workload.Symptom{}, false
	}
	return slices.MaxFunc(symptoms, func(a, b workload.Symptom) int {
		return cmp.Compare(rank(s.Severity[a.Trouble]), rank(s.Severity[b.Trouble]))
	}), true
}

func rank(severity string) int { return slices.Index(Severities(), severity) }

func (s *step) detect(symptom workload.Symptom, escalated bool) {
	i := s.PodIncident
	i.Trouble, i.Severity, i.Artifact = symptom.Trouble, s.Severity[symptom.Trouble], event.Purl(symptom.Image)
	description := fmt.Sprintf("Container %s of Pod %s %s", symptom.Container, symptom.Pod.Name, map[workload.Trouble]string{
		workload.ImagePull: "cannot get its image",
		workload.OOM:       "ran out of memory",
		workload.CrashLoop: "keeps crashing",
		workload.Restarts:  fmt.Sprintf("has been restarted %d times", symptom.Restarts),
	}[symptom.Trouble])
	s.tellIncident(i, event.Detected, s.when(symptom.Time), description, data{
		PodName: symptom.Pod.Name, Container: symptom.Container, InitContainer: symptom.Init,
		ExitCode: symptom.ExitCode, RestartCount: &symptom.Restarts, Reason: symptom.Reason, Message: symptom.Message,
		Rollout: latestRollout(s.State.Deployment), Escalated: escalated,
	})
}

func (s *step) awaitRecovery() {
	var wellAt time.Time
	accounted, why := s.Accounted, gone
	for _, pod := range s.Pods {
		at, ok := s.Thresholds.WellAt(pod)
		if !ok {
			return
		}
		if at.After(wellAt) {
			wellAt = at
		}
		if end := workload.LastEnd(pod); end.After(accounted) {
			accounted = end.UTC()
		}
		if !workload.Gone(pod) {
			why = recovered
		}
	}
	if s.Now.Before(wellAt) {
		s.Recheck = wellAt
		return
	}
	s.Accounted = accounted
	s.resolve(&s.PodIncident, why)
}

// open makes an incident with a subject of its own. cause is the UID or ID of
// what failed, which tells it from one in the same second or another cluster.
func (s *step) open(trouble workload.Trouble, at time.Time, cause string) *record.Incident {
	s.Incidents++
	unique := event.NewID(cause, strconv.Itoa(s.Incidents))[:8]
	return &record.Incident{
		Subject: fmt.Sprintf("%s/%s/%s-%s", s.Names.Subject, trouble, at.Format("20060102T150405Z"), unique),
		Source:  s.Source, Service: s.Names.Subject, Environment: s.Names.Environment, Trouble: trouble, Time: at,
	}
}

// resolve closes the incident in slot, if there is one, whether or not its rule is still on.
func (s *step) resolve(slot **record.Incident, why resolution) {
	if i := *slot; i != nil {
		description := map[resolution]string{recovered: "Recovered", gone: "What failed is gone", unwatched: "No longer watched"}[why]
		s.tellIncident(i, event.Resolved, s.when(s.Now), description, data{DetectedAt: i.Time, Resolution: why})
		*slot = nil
	}
}

func (s *step) tellIncident(i *record.Incident, t event.Type, at time.Time, description string, d data) {
	if at.Before(i.Time) {
		at = i.Time
	}
	d.IncidentType, d.Severity = i.Trouble, i.Severity
	s.tell(event.Event{
		ID: event.NewID(i.Subject, string(t), i.Severity), Source: i.Source, Type: t, Time: at, Subject: i.Subject,
		Environment: i.Environment, Artifact: i.Artifact, Service: i.Service, Description: description,
	}, d)
}
