package apply

import (
	"cmp"
	"maps"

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
	decided, shared := false, false
	for _, name := range [...]string{"serviceAccountName", "serviceAccount"} {
		p := fieldset.Fields(w.podSpec...).Field(name)
		_, isNamed := named[name]
		dropped := in.stored.Mine.Has(p) && result[name] == nil
		if decided = decided || isNamed || dropped; !isNamed {
			unnamed, shared = append(unnamed, p), shared || len(in.stored.Others.At(p)) > 0
		}
	}
	if len(unnamed) == 1 {
		merged.Holds = unnamed
	}
	leftToOthers := !in.Child && shared && len(unnamed) == 2
	if decided && !leftToOthers && unnamed != nil && account(result) != account(named) {
		merged.Object, merged.Beyond = fieldset.Without(merged.Object, unnamed), unnamed[0]
	}
	return nil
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

// settle removes what we named in the other API version, and the server's merge cannot follow there.
// Its conversion adds a default metric, and keeps in annotations what v1 has no field for.
func (autoscaler) settle(in mergeInput, merged *fieldset.Merged) *field.Error {
	const annotation = "autoscaling.alpha.kubernetes.io/"
	target, metrics := fieldset.Fields("spec", "targetCPUUtilizationPercentage"), fieldset.Fields("spec", "metrics")
	for _, pair := range [...]struct{ owned, stored fieldset.Path }{
		{target, metrics},
		{metrics, target},
		{metrics, fieldset.Fields("metadata", "annotations", annotation+"metrics")},
		{fieldset.Fields("spec", "behavior"), fieldset.Fields("metadata", "annotations", annotation+"behavior")},
	} {
		if in.stored.Mine.Has(pair.owned) && pair.stored.In(in.Body) == nil && pair.stored.In(merged.Object) != nil && (in.Child || len(in.stored.Others) == 0) {
			merged.Object, merged.Beyond = fieldset.Without(merged.Object, []fieldset.Path{pair.stored}), pair.stored
		}
	}
	return nil
}
