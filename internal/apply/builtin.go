package apply

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// rules is what the server's Go code does to a built-in kind, and no schema tells: which
// fields it derives from others, and which it keeps when an update leaves them out.
type rules interface {
	// prepare edits what an apply names.
	prepare(body map[string]any)
	// settle corrects a merged object, or returns why it cannot become what is named.
	settle(in mergeInput, merged *fieldset.Merged) *field.Error
	// contradictable reports whether settle can have work even if all that is named is stored.
	contradictable() bool
}

type mergeInput struct {
	fieldset.Desired
	stored fieldset.Stored
	child  bool
}

func (a Applier) rules() rules {
	switch kind := a.kind.Resource.GVK; kind.Group + "/" + kind.Kind {
	case "apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet", "batch/Job", "/ReplicationController":
		return workload{podSpec: []string{"spec", "template", "spec"}}
	case "batch/CronJob":
		return workload{podSpec: []string{"spec", "jobTemplate", "spec", "template", "spec"}}
	case "/PodTemplate":
		return workload{podSpec: []string{"template", "spec"}}
	case "/Pod":
		return workload{podSpec: []string{"spec"}}
	case "/Service":
		return service{}
	case "networking.k8s.io/NetworkPolicy":
		return networkPolicy{}
	case "rbac.authorization.k8s.io/ClusterRole":
		return clusterRole{}
	case "autoscaling/HorizontalPodAutoscaler":
		return autoscaler{filledLists{"metrics"}}
	case "/LimitRange":
		return limitRange{}
	case "storage.k8s.io/CSIDriver":
		return filledLists{"volumeLifecycleModes"}
	case "/Namespace":
		return filledLists{"finalizers"}
	}
	return filledLists{}
}

// filledLists are the lists in a kind's spec that the server fills if they are empty. Naming
// one empty asks for that, and so is the same as leaving it out.
type filledLists []string

func (names filledLists) prepare(body map[string]any) {
	spec := section(body, "spec")
	for _, name := range names {
		if _, named := spec[name]; named && fieldset.IsEmpty(spec[name]) {
			if delete(spec, name); len(spec) == 0 {
				delete(body, "spec")
			}
		}
	}
}

func (filledLists) settle(mergeInput, *fieldset.Merged) *field.Error { return nil }
func (filledLists) contradictable() bool                             { return false }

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
	if len(unnamed) == 0 || account(result) == account(named) || theirs && !in.child && len(unnamed) == 2 {
		return nil
	}
	// The first release left accounts behind, with no owner. They go when the Pods are replaced anyway.
	if ours || in.child && !theirs && w.changesTemplate(in) {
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

type autoscaler struct{ filledLists }

// settle removes the metric that we named in version v1. The server's merge would not, since its conversion adds a default.
func (autoscaler) settle(in mergeInput, merged *fieldset.Merged) *field.Error {
	metrics := fieldset.Fields("spec", "metrics")
	if in.stored.Mine.Has(fieldset.Fields("spec", "targetCPUUtilizationPercentage")) && metrics.In(in.Body) == nil &&
		metrics.In(merged.Object) != nil && (in.child || len(in.stored.Others) == 0) {
		merged.Object, merged.Beyond = fieldset.Without(merged.Object, []fieldset.Path{metrics}), metrics
	}
	return nil
}

type limitRange struct{ filledLists }

// prepare adds the defaults that the server would derive inside the atomic list of limits.
func (limitRange) prepare(body map[string]any) {
	limits, _ := section(body, "spec")["limits"].([]any)
	for _, item := range limits {
		limit, _ := item.(map[string]any)
		if limit["type"] != "Container" {
			continue
		}
		for _, pair := range [...][2]string{{"max", "default"}, {"default", "defaultRequest"}, {"min", "defaultRequest"}} {
			for resource, amount := range section(limit, pair[0]) {
				if to := object.Section(limit, pair[1]); to[resource] == nil {
					to[resource] = amount
				}
			}
		}
	}
}

type service struct{}

func (service) prepare(body map[string]any) { filledLists{"clusterIPs", "ipFamilies"}.prepare(body) }
func (service) contradictable() bool        { return true }

// settle deals with the choices that the server keeps when an update leaves them out, as it does addresses.
func (service) settle(in mergeInput, merged *fieldset.Merged) *field.Error {
	named, live, result := section(in.Body, "spec"), section(in.stored.Values, "spec"), section(merged.Object, "spec")
	if text(result, "type") == "ExternalName" {
		return nil
	}
	headless, address, addresses := text(live, "clusterIP") == "None", fieldset.Fields("spec", "clusterIP"), fieldset.Fields("spec", "clusterIPs")
	if headless && in.child && text(named, "clusterIP") == "" && named["clusterIPs"] == nil &&
		(in.stored.Mine.Has(address) || in.stored.Mine.Has(addresses) || in.stored.Mine != nil && len(in.stored.Others.At(address)) == 0) {
		return field.Invalid(field.NewPath("spec", "clusterIP"), "None", "field is immutable, so a headless Service cannot get an address; delete the Service, or name clusterIP: None")
	}
	policy := fieldset.Fields("spec", "ipFamilyPolicy")
	if in.stored.Mine.Has(policy) && result["ipFamilyPolicy"] == nil && text(live, "ipFamilyPolicy") != "SingleStack" && (!headless || result["selector"] != nil) {
		result = maps.Clone(result)
		result["ipFamilyPolicy"], merged.Object["spec"], merged.Beyond = "SingleStack", result, policy
	}
	return nil
}

type networkPolicy struct{}

// prepare names the selector even if the whole spec is zero, since that policy denies all ingress to all Pods.
func (networkPolicy) prepare(body map[string]any) {
	filledLists{"policyTypes"}.prepare(body)
	if spec := object.Section(body, "spec"); spec["podSelector"] == nil {
		spec["podSelector"] = typed.Blank{Value: map[string]any{}}
	}
}

func (networkPolicy) contradictable() bool { return true }

// settle has the server derive policyTypes again, without which rules are ignored, or all egress is denied.
func (networkPolicy) settle(in mergeInput, merged *fieldset.Merged) *field.Error {
	named, result, p := section(in.Body, "spec"), section(merged.Object, "spec"), fieldset.Fields("spec", "policyTypes")
	types, ok := result["policyTypes"].([]any)
	if !ok || named["policyTypes"] != nil || !in.child && len(in.stored.Others.At(p)) > 0 {
		return nil
	}
	ignored := named["ingress"] != nil && !slices.Contains(types, "Ingress") || !fieldset.IsEmpty(named["egress"]) && !slices.Contains(types, "Egress")
	lastRuleGone := slices.Contains(types, "Egress") && fieldset.IsEmpty(result["egress"]) && !fieldset.IsEmpty(section(in.stored.Values, "spec")["egress"])
	if ignored || lastRuleGone {
		merged.Object, merged.Beyond = fieldset.Without(merged.Object, []fieldset.Path{p}), p
	}
	return nil
}

type clusterRole struct{ filledLists }

// prepare leaves the rules of an aggregated role to the controller that fills them.
func (clusterRole) prepare(body map[string]any) {
	if body["aggregationRule"] != nil && fieldset.IsEmpty(body["rules"]) {
		delete(body, "rules")
	}
}

// section returns the object at a path, or nil.
func section(fields map[string]any, path ...string) map[string]any {
	for _, name := range path {
		fields, _ = fields[name].(map[string]any)
	}
	return fields
}

func text(fields map[string]any, name string) string {
	value, _ := fields[name].(string)
	return value
}
