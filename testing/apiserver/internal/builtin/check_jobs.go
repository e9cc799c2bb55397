package builtin

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func isIndexed(s *batchv1.JobSpec) bool {
	return ptr.Deref(s.CompletionMode, "") == batchv1.IndexedCompletion
}

func (p place) job(job, old *batchv1.Job) {
	s, spec := &job.Spec, p.at("spec")
	spec.jobSpec(s)
	spec.at("selector").missing(s.Selector == nil, "")
	spec.selects(s.Selector, &s.Template)
	if !*s.ManualSelector && s.Selector != nil {
		want := jobLabels(job)
		if old != nil && !metav1.HasLabel(old.Spec.Template.ObjectMeta, batchv1.JobNameLabel) { // as a Job from before these labels
			delete(want, batchv1.JobNameLabel)
			delete(want, batchv1.ControllerUidLabel)
		}
		for _, key := range slices.Sorted(maps.Keys(want)) {
			at := spec.at("template", "metadata", "labels").key(key)
			if value, ok := s.Template.Labels[key]; !at.missing(!ok, "must be '"+want[key]+"'") {
				at.invalid(value != want[key], s.Template.Labels, "must be '"+want[key]+"'")
			}
		}
		selector, err := metav1.LabelSelectorAsSelector(s.Selector)
		spec.at("selector").invalid(err == nil && !selector.Matches(want), s.Selector, "`selector` not auto-generated")
	}
	if last := ptr.Deref(s.Completions, 0) - 1; isIndexed(s) && last >= 0 {
		p.at("metadata", "name").invalid(dnsLabel(fmt.Sprint(job.Name, "-", last)) != nil, job.Name, "does not make a host name with the last index")
	}
	if old != nil {
		spec.jobUpdate(s, old)
	}
}

func (p place) jobUpdate(s *batchv1.JobSpec, old *batchv1.Job) {
	template, was := s.Template, &old.Spec
	if *was.Suspend && old.Status.StartTime == nil {
		// Where its Pods will run can change until a Job has started.
		t, w := &template.Spec, &was.Template.Spec
		template.Labels, template.Annotations = was.Template.Labels, was.Template.Annotations
		t.NodeSelector, t.Affinity, t.Tolerations, t.SchedulingGates = w.NodeSelector, withNodeAffinityOf(w.Affinity, t.Affinity), w.Tolerations, w.SchedulingGates
	}
	p.at("template").immutable(template, was.Template)
	p.at("selector").immutable(s.Selector, was.Selector)
	p.at("completionMode").immutable(s.CompletionMode, was.CompletionMode)
	p.at("podFailurePolicy").immutable(s.PodFailurePolicy, was.PodFailurePolicy)
	p.at("backoffLimitPerIndex").immutable(s.BackoffLimitPerIndex, was.BackoffLimitPerIndex)
	p.at("successPolicy").immutable(s.SuccessPolicy, was.SuccessPolicy)
	p.at("managedBy").immutable(s.ManagedBy, was.ManagedBy)
	if !isIndexed(s) || s.Completions != nil && !ptr.Equal(s.Completions, s.Parallelism) {
		p.at("completions").immutable(s.Completions, was.Completions)
	}
}

// jobSpec checks what Jobs and their templates have in common. A template has no defaults.
func (p place) jobSpec(s *batchv1.JobSpec) {
	atLeast(p.at("parallelism"), s.Parallelism, 0)
	atLeast(p.at("completions"), s.Completions, 0)
	atLeast(p.at("activeDeadlineSeconds"), s.ActiveDeadlineSeconds, 0)
	atLeast(p.at("backoffLimit"), s.BackoffLimit, 0)
	atLeast(p.at("ttlSecondsAfterFinished"), s.TTLSecondsAfterFinished, 0)
	if s.ManagedBy != nil {
		p.add(validation.IsDomainPrefixedPath(p.path.Child("managedBy"), *s.ManagedBy)...)
		p.at("managedBy").tooLong(len(*s.ManagedBy), 63)
	}
	p.jobIndexes(s)
	p.at("template").podTemplate(&s.Template)
	restart, policy := p.at("template", "spec", "restartPolicy"), s.Template.Spec.RestartPolicy
	if !restart.missing(policy == corev1.RestartPolicyAlways, `valid values: "OnFailure", "Never"`) {
		restart.invalid(policy == corev1.RestartPolicyOnFailure && s.PodFailurePolicy != nil, policy, `must be "Never" with a podFailurePolicy`)
	}
	if s.PodFailurePolicy == nil {
		oneOfIfSet(p.at("podReplacementPolicy"), s.PodReplacementPolicy, "Failed", "TerminatingOrFailed")
		return
	}
	oneOfIfSet(p.at("podReplacementPolicy"), s.PodReplacementPolicy, "Failed")
	p.at("podFailurePolicy", "rules").tooMany(len(s.PodFailurePolicy.Rules), 20)
	each(p.at("podFailurePolicy", "rules"), s.PodFailurePolicy.Rules, func(p place, rule *batchv1.PodFailurePolicyRule) { p.failureRule(rule, s) })
}

func (p place) jobIndexes(s *batchv1.JobSpec) {
	const onlyIndexed = "requires indexed completion mode"
	perIndex, maxFailed := p.at("backoffLimitPerIndex"), p.at("maxFailedIndexes")
	atLeast(perIndex, s.BackoffLimitPerIndex, 0)
	atLeast(maxFailed, s.MaxFailedIndexes, 0)
	perIndex.missing(s.MaxFailedIndexes != nil && s.BackoffLimitPerIndex == nil, "when maxFailedIndexes is specified")
	if !isIndexed(s) {
		if oneOf(p.at("completionMode"), ptr.Deref(s.CompletionMode, "NonIndexed"), "NonIndexed", "Indexed") {
			perIndex.invalid(s.BackoffLimitPerIndex != nil, s.BackoffLimitPerIndex, onlyIndexed)
			maxFailed.invalid(s.MaxFailedIndexes != nil, s.MaxFailedIndexes, onlyIndexed)
		}
		p.at("successPolicy").invalid(s.SuccessPolicy != nil, s.SuccessPolicy, onlyIndexed)
		return
	}
	p.at("completions").missing(s.Completions == nil, "when completion mode is Indexed")
	most, completions := int32(100_000), ptr.Deref(s.Completions, math.MaxInt32)
	if s.Completions != nil && completions > most && s.BackoffLimitPerIndex != nil {
		most = 10_000
		maxFailed.missing(s.MaxFailedIndexes == nil, "when there are over 100000 completions")
	}
	within(p.at("parallelism"), s.Parallelism, 0, most)
	within(maxFailed, s.MaxFailedIndexes, 0, min(most, completions))
	if s.SuccessPolicy == nil {
		return
	}
	p, rules := p.at("successPolicy", "rules"), s.SuccessPolicy.Rules
	p.missing(len(rules) == 0, "")
	p.tooMany(len(rules), 20)
	each(p, rules, func(p place, rule *batchv1.SuccessPolicyRule) {
		p.missing(rule.SucceededCount == nil && rule.SucceededIndexes == nil, "one of succeededCount and succeededIndexes is required")
		most := completions
		if rule.SucceededIndexes != nil {
			most = 0
			for _, run := range p.at("succeededIndexes").indexes(*rule.SucceededIndexes, completions) {
				most += run.last - run.first + 1
			}
		}
		within(p.at("succeededCount"), rule.SucceededCount, 0, most)
	})
}

type indexRun struct{ first, last int32 }

// indexes reads a list such as "1,3-5". It returns nothing for a list that is invalid.
func (p place) indexes(list string, completions int32) (runs []indexRun) {
	if list == "" {
		return nil
	}
	previous := int64(-1)
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseInt(from, 10, 32)
		last, err2 := strconv.ParseInt(to, 10, 32)
		if p.invalid(err1 != nil || err2 != nil || first <= previous || isRange && last <= first || last >= int64(completions), list, "must be rising indexes below completions") {
			return nil
		}
		runs, previous = append(runs, indexRun{int32(first), int32(last)}), last
	}
	return runs
}

func (p place) failureRule(rule *batchv1.PodFailurePolicyRule, s *batchv1.JobSpec) {
	requiredOneOf(p.at("action"), rule.Action, "Count", "FailIndex", "FailJob", "Ignore")
	p.at("action").invalid(rule.Action == batchv1.PodFailurePolicyActionFailIndex && s.BackoffLimitPerIndex == nil, rule.Action, "needs backoffLimitPerIndex")
	p.invalid(count(rule.OnExitCodes != nil, len(rule.OnPodConditions) > 0) != 1, field.OmitValueType{}, "must have one of onExitCodes and onPodConditions")
	p.at("onPodConditions").tooMany(len(rule.OnPodConditions), 20)
	each(p.at("onPodConditions"), rule.OnPodConditions, func(p place, c *batchv1.PodFailurePolicyOnPodConditionsPattern) {
		p.at("type").is(labelKey, string(c.Type))
		oneOf(p.at("status"), c.Status, "False", "True", "Unknown")
	})
	p, codes := p.at("onExitCodes"), rule.OnExitCodes
	if codes == nil {
		return
	}
	requiredOneOf(p.at("operator"), codes.Operator, "In", "NotIn")
	p.at("containerName").invalid(codes.ContainerName != nil && !hasContainer(&s.Template.Spec, *codes.ContainerName), codes.ContainerName, "is not in the template")
	p.at("values").invalid(len(codes.Values) == 0 || !slices.IsSorted(codes.Values), codes.Values, "must have values, in order")
	p.at("values").tooMany(len(codes.Values), 255)
	seen := sets.New[int32]()
	each(p.at("values"), codes.Values, func(p place, code *int32) {
		p.invalid(*code == 0 && codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn, 0, "must not be 0 for the In operator")
		unique(p, seen, *code)
	})
}
