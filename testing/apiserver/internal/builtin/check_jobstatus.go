package builtin

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// jobState is what the conditions of a Job say.
type jobState struct{ complete, failed, succeeding, failing, suspended bool }

func stateOf(s *batchv1.JobStatus) jobState {
	is := func(typ batchv1.JobConditionType) bool { return hasJobCondition(s, typ, corev1.ConditionTrue) }
	return jobState{is(batchv1.JobComplete), is(batchv1.JobFailed), is(batchv1.JobSuccessCriteriaMet), is(batchv1.JobFailureTarget), is(batchv1.JobSuspended)}
}

func hasJobCondition(s *batchv1.JobStatus, typ batchv1.JobConditionType, status corev1.ConditionStatus) bool {
	return slices.ContainsFunc(s.Conditions, func(c batchv1.JobCondition) bool { return c.Type == typ && c.Status == status })
}

func (p place) jobStatus(job, old *batchv1.Job) {
	spec, s, was := &job.Spec, &job.Status, &old.Status
	state, before := stateOf(s), stateOf(was)
	finished := state.complete || state.failed
	p.jobConditions(state, before)
	p.jobCounts(spec, s, was, finished)

	start, end := p.at("startTime"), p.at("completionTime")
	start.missing(finished && s.StartTime == nil && (!*spec.Suspend || ptr.Deref(spec.Completions, 1) != 0), "startTime is required for finished job")
	resuming := before.suspended && hasJobCondition(s, batchv1.JobSuspended, corev1.ConditionFalse)
	start.missing(was.StartTime != nil && !was.StartTime.Equal(s.StartTime) && !*spec.Suspend && !resuming, "startTime cannot change unless the Job is suspended")
	end.missing(state.complete && s.CompletionTime == nil, "completionTime is required for Complete jobs")
	if s.CompletionTime != nil {
		end.invalid(!state.complete, s.CompletionTime, "needs the condition Complete=True")
		end.invalid(s.CompletionTime.Before(s.StartTime), s.CompletionTime, "must not be before startTime")
		end.invalid(was.CompletionTime != nil && !s.CompletionTime.Equal(was.CompletionTime), s.CompletionTime, apivalidation.FieldImmutableErrorMsg)
	}

	p.at("completedIndexes").invalid(s.CompletedIndexes != "" && !isIndexed(spec), s.CompletedIndexes, "requires indexed completion mode")
	p.at("failedIndexes").invalid(s.FailedIndexes != nil && spec.BackoffLimitPerIndex == nil, s.FailedIndexes, "needs backoffLimitPerIndex")
	// Indexes that stay as they were may be above a number of completions that has since been lowered.
	if spec.Completions != nil && (s.CompletedIndexes != was.CompletedIndexes || !ptr.Equal(s.FailedIndexes, was.FailedIndexes)) {
		completed := p.at("completedIndexes").indexes(s.CompletedIndexes, *spec.Completions)
		for _, f := range p.at("failedIndexes").indexes(ptr.Deref(s.FailedIndexes, ""), *spec.Completions) {
			p.at("failedIndexes").invalid(slices.ContainsFunc(completed, func(c indexRun) bool { return c.first <= f.last && f.first <= c.last }), s.FailedIndexes, "overlap completedIndexes")
		}
	}
}

func (p place) jobConditions(is, was jobState) {
	refuse := func(when bool, detail string) { p.at("conditions").invalid(when, field.OmitValueType{}, detail) }
	refuse((is.complete || is.succeeding) && (is.failed || is.failing), "a Job cannot both succeed and fail")
	refuse(is.failed && !is.failing, "cannot set Failed=True condition without the FailureTarget=true condition")
	refuse(is.complete && !is.succeeding, "cannot set Complete=True condition without the SuccessCriteriaMet=true condition")
	refuse(was.complete && !is.complete || was.failed && !is.failed || was.succeeding && !is.succeeding || was.failing && !is.failing, "a terminal condition cannot be taken back")
}

func (p place) jobCounts(spec *batchv1.JobSpec, s, was *batchv1.JobStatus, finished bool) {
	const stillRunning, decreased = "must be 0 for a finished Job", "cannot decrease"
	ready, terminating := ptr.Deref(s.Ready, 0), ptr.Deref(s.Terminating, 0)
	p.notNegative(counts{"active": s.Active, "succeeded": s.Succeeded, "failed": s.Failed, "ready": ready, "terminating": terminating})
	p.at("active").invalid(finished && s.Active > 0, s.Active, stillRunning)
	p.at("terminating").invalid(finished && terminating > 0, terminating, stillRunning)
	p.at("ready").invalid(s.Ready != nil && ready > s.Active, ready, "cannot be greater than active")
	p.at("failed").invalid(s.Failed < was.Failed, s.Failed, decreased)
	elastic := isIndexed(spec) && ptr.Equal(spec.Completions, spec.Parallelism)
	p.at("succeeded").invalid(s.Succeeded < was.Succeeded && !elastic, s.Succeeded, decreased)
	if pods := s.UncountedTerminatedPods; pods != nil {
		p, seen := p.at("uncountedTerminatedPods"), sets.New[types.UID]()
		check := func(p place, uid *types.UID) {
			if !p.invalid(*uid == "", uid, "must not be empty") {
				unique(p, seen, *uid)
			}
		}
		each(p.at("succeeded"), pods.Succeeded, check)
		each(p.at("failed"), pods.Failed, check)
		p.invalid(finished && len(pods.Succeeded)+len(pods.Failed) > 0, pods, "must be empty for a finished Job")
	}
}
