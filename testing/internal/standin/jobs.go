package standin

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

const (
	reasonSuspended = "JobSuspended"
	reasonResumed   = "JobResumed"
)

// jobMessage returns a cluster's message for a reason. Operators copy it into their own status.
func jobMessage(reason string) string {
	return map[string]string{
		batchv1.JobReasonBackoffLimitExceeded: "Job has reached the specified backoff limit",
		batchv1.JobReasonDeadlineExceeded:     "Job was active longer than specified deadline",
		batchv1.JobReasonCompletionsReached:   "Reached expected number of succeeded pods",
		reasonSuspended:                       "Job suspended",
		reasonResumed:                         "Job resumed",
	}[reason]
}

// jobs plays the Job controller.
type jobs struct {
	set     *Set
	reports reports[batchv1.JobStatus]
	runs    map[types.UID]*jobRun
}

func newJobs(s *Set) jobs { return jobs{s, reports[batchv1.JobStatus]{}, map[types.UID]*jobRun{}} }

// jobRun is a Job's progress, which outlasts its Pods.
type jobRun struct {
	*Set
	job    *batchv1.Job
	status batchv1.JobStatus
	// counted has the Pods whose end is accounted for, and indexes the completion indexes that have succeeded.
	counted     map[types.UID]bool
	indexes     map[int]bool
	lastFailure time.Time
}

func (c jobs) sync(job *batchv1.Job) error {
	r := c.runs[job.UID]
	seeded := r == nil && (job.Status.StartTime != nil || len(job.Status.Conditions) > 0)
	ended := holds(job.Status, batchv1.JobComplete) || holds(job.Status, batchv1.JobFailed)
	c.set.adviseOnJob(job, ended)
	if seeded || ended || terminating(job) || ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName {
		return nil
	}
	if r == nil {
		r = &jobRun{Set: c.set, counted: map[types.UID]bool{}, indexes: map[int]bool{}}
		c.runs[job.UID] = r
	}
	r.job = job
	return thenReport(r.step(), func() error {
		status := r.report()
		// A Job's status has no observedGeneration, so it is never behind.
		return c.reports.send(job, job.Generation, status, func() error {
			return r.jobs.updateStatus(job, func(job *batchv1.Job) { job.Status = status })
		})
	})
}

func holds(status batchv1.JobStatus, kind batchv1.JobConditionType) bool {
	return slices.ContainsFunc(status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
}

func (r *jobRun) setCondition(kind batchv1.JobConditionType, value bool, reason string) {
	if holds(r.status, kind) != value {
		r.status.Conditions = append(slices.DeleteFunc(r.status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind }),
			batchv1.JobCondition{Type: kind, Status: conditionStatus(value), Reason: reason, Message: jobMessage(reason), LastProbeTime: now(), LastTransitionTime: now()})
	}
}

func (r *jobRun) indexed() bool {
	return ptr.Deref(r.job.Spec.CompletionMode, "") == batchv1.IndexedCompletion
}

func indexOf(pod *corev1.Pod) int {
	index, _ := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation]) // createPods wrote it.
	return index
}

func (r *jobRun) step() error {
	spec, pods := &r.job.Spec, r.pods.controlledBy(r.job)
	r.tally(pods)
	if r.status.Failed > 0 && (spec.PodFailurePolicy != nil || spec.BackoffLimitPerIndex != nil) {
		return errors.New("a Pod has failed, and podFailurePolicy and backoffLimitPerIndex are not modelled; " +
			"leave Jobs out with ktest.StandInsFor, and store the Job's status with ktest.EditStatus")
	}
	alive := filter(pods, active)
	if !holds(r.status, batchv1.JobFailureTarget) && !holds(r.status, batchv1.JobSuccessCriteriaMet) {
		r.judge(alive)
	}
	switch {
	case holds(r.status, batchv1.JobFailureTarget), holds(r.status, batchv1.JobSuccessCriteriaMet):
		return r.deletePods(alive...)
	case ptr.Deref(spec.Suspend, false):
		r.setCondition(batchv1.JobSuspended, true, reasonSuspended)
		r.status.StartTime = nil
		return r.withdraw(alive)
	}
	want := ptr.Deref(spec.Parallelism, 1)
	if spec.Completions != nil {
		want = min(want, *spec.Completions-r.status.Succeeded)
	} else if r.status.Succeeded > 0 { // A work queue is empty once one Pod has succeeded.
		want = min(want, int32(len(alive)))
	}
	if extra := len(alive) - int(want); extra >= 0 {
		return r.withdraw(leastUsefulFirst(alive)[:extra])
	}
	const longestBackoff = 10 * time.Minute
	if !r.jobs.reached(r.job, r.lastFailure.Add(r.wait(backoff(r.status.Failed, longestBackoff)))) {
		return nil
	}
	return r.createPods(int(want)-len(alive), alive)
}

// tally counts the Pods that have ended. One that is deleted before its end has failed.
func (r *jobRun) tally(pods []*corev1.Pod) {
	for _, pod := range pods {
		if active(pod) || r.counted[pod.UID] {
			continue
		}
		if r.counted[pod.UID] = true; pod.Status.Phase == corev1.PodSucceeded {
			r.status.Succeeded++
			r.indexes[indexOf(pod)] = true
		} else {
			r.status.Failed++
			r.lastFailure = time.Now()
		}
	}
}

// withdraw deletes Pods that are not needed now, which is no failure.
func (r *jobRun) withdraw(pods []*corev1.Pod) error {
	for _, pod := range pods {
		if err := r.deletePods(pod); err != nil {
			return err
		}
		r.counted[pod.UID] = true
	}
	return nil
}

// judge starts the Job, and sets the condition that tells its outcome once that is certain.
func (r *jobRun) judge(alive []*corev1.Pod) {
	spec, status := &r.job.Spec, &r.status
	suspended, limit := ptr.Deref(spec.Suspend, false), ptr.Deref(spec.BackoffLimit, 6)
	if !suspended && status.StartTime == nil {
		status.StartTime = new(now())
		r.setCondition(batchv1.JobSuspended, false, reasonResumed)
	}
	var restarted int32
	for _, pod := range alive {
		restarted += restarts(pod)
	}
	switch {
	case status.StartTime == nil:
	case status.Failed > limit, restarted >= max(limit, 1):
		r.setCondition(batchv1.JobFailureTarget, true, batchv1.JobReasonBackoffLimitExceeded)
	case !suspended && spec.ActiveDeadlineSeconds != nil && r.jobs.reached(r.job, status.StartTime.Add(seconds(*spec.ActiveDeadlineSeconds))):
		r.setCondition(batchv1.JobFailureTarget, true, batchv1.JobReasonDeadlineExceeded)
	case len(alive) == 0 && status.Succeeded >= ptr.Deref(spec.Completions, 1):
		r.setCondition(batchv1.JobSuccessCriteriaMet, true, batchv1.JobReasonCompletionsReached)
	}
}

func (r *jobRun) createPods(n int, alive []*corev1.Pod) error {
	taken := maps.Clone(r.indexes)
	for _, pod := range alive {
		taken[indexOf(pod)] = true
	}
	for index := 0; n > 0; index++ {
		if r.indexed() && taken[index] {
			continue
		}
		pod := newPod(r.jobs, r.job, &r.job.Spec.Template)
		if r.indexed() {
			const key = batchv1.JobCompletionIndexAnnotation
			text := strconv.Itoa(index)
			pod.Annotations, pod.Labels = with(pod.Annotations, key, text), with(pod.Labels, key, text)
			pod.Spec.Hostname, pod.GenerateName = pod.GenerateName+text, pod.GenerateName+text+"-"
		}
		if err := r.createPod(pod); err != nil {
			return err
		}
		n--
	}
	return nil
}

// report returns the status. A Job ends only when its Pods have stopped.
func (r *jobRun) report() batchv1.JobStatus {
	pods, status := r.pods.controlledBy(r.job), &r.status
	r.tally(pods)
	alive := filter(pods, active)
	status.Active, status.Ready = int32(len(alive)), new(count(alive, ready))
	status.Terminating = new(count(pods, func(pod *corev1.Pod) bool { return terminating(pod) && !finished(pod) }))
	if r.indexed() {
		status.CompletedIndexes = intervals(slices.Sorted(maps.Keys(r.indexes)))
	}
	if status.Active+*status.Terminating == 0 {
		for _, c := range slices.Clone(status.Conditions) {
			switch c.Type {
			case batchv1.JobFailureTarget:
				r.setCondition(batchv1.JobFailed, true, c.Reason)
			case batchv1.JobSuccessCriteriaMet:
				r.setCondition(batchv1.JobComplete, true, c.Reason)
				status.CompletionTime = new(now())
			default:
			}
		}
	}
	return *status.DeepCopy()
}

// intervals writes sorted numbers as in "0-2,4".
func intervals(numbers []int) string {
	var parts []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		part := strconv.Itoa(numbers[0])
		if n > 1 {
			part += "-" + strconv.Itoa(numbers[n-1])
		}
		parts, numbers = append(parts, part), numbers[n:]
	}
	return strings.Join(parts, ",")
}
