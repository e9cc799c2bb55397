package apply

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

type workload struct {
	filledLists
	podSpec []string
}

// settle deals with serviceAccount, the old name of serviceAccountName. The server fills each from the other.
func (w workload) settle(in mergeInput, merged *fieldset.Merged) *field.Error {
	named, result := section(in.Body, w.podSpec...), section(merged.Object, w.podSpec...)
	account := func(spec map[string]any) string {
		return cmp.Or(text(spec, "serviceAccountName"), text(spec, "serviceAccount"))
	}
	var unnamed []fieldset.Path
	ours, theirs := false, false
	for _, name := range [...]string{"serviceAccountName", "serviceAccount"} {
		p := fieldset.Fields(w.podSpec...).Field(name)
		_, isNamed := named[name]
		if ours = ours || isNamed || in.stored.Mine.Has(p) && result[name] == nil; !isNamed {
			unnamed, theirs = append(unnamed, p), theirs || len(in.stored.Others.At(p)) > 0
		}
	}
	if len(unnamed) == 0 || account(result) == account(named) || theirs && !in.Child && len(unnamed) == 2 {
		return nil
	}
	// The first release left accounts behind, with no owner. They go when the Pods are replaced anyway.
	if ours || in.Child && !theirs && w.changesTemplate(in) {
		merged.Object, merged.Beyond = fieldset.Without(merged.Object, unnamed), unnamed[0]
	}
	return nil
}

func (w workload) changesTemplate(in mergeInput) bool {
	depth := len(w.podSpec)
	return depth > 1 && in.stored.Mine != nil && slices.ContainsFunc(in.Differences(in.stored), func(p fieldset.Path) bool {
		return len(p) > depth && p[:depth].Is(w.podSpec...)
	})
}

type batchJob struct{ workload }

// settle keeps the default of completions, which is immutable. The server sets it only if parallelism is unset.
func (j batchJob) settle(in mergeInput, merged *fieldset.Merged) *field.Error {
	result := section(merged.Object, "spec")
	if section(in.stored.Values, "spec")["completions"] == int64(1) && result["completions"] == nil && result["parallelism"] != nil && section(in.Body, "spec")["parallelism"] == nil {
		result = maps.Clone(result)
		result["completions"], merged.Object["spec"] = int64(1), result
		merged.Beyond, merged.Release = fieldset.Fields("spec", "completions"), true
	}
	return j.workload.settle(in, merged)
}

type autoscaler struct{ filledLists }

// settle removes the metric that we named in version v1. The server's merge would not, since its conversion adds a default.
func (autoscaler) settle(in mergeInput, merged *fieldset.Merged) *field.Error {
	metrics := fieldset.Fields("spec", "metrics")
	if in.stored.Mine.Has(fieldset.Fields("spec", "targetCPUUtilizationPercentage")) && metrics.In(in.Body) == nil &&
		metrics.In(merged.Object) != nil && (in.Child || len(in.stored.Others) == 0) {
		merged.Object, merged.Beyond = fieldset.Without(merged.Object, []fieldset.Path{metrics}), metrics
	}
	return nil
}
