package apply

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

type service struct{ filledLists }

// settle deals with the choices that the server keeps when an update leaves them out, as it does addresses.
func (service) settle(in mergeInput, merged *fieldset.Merged) *field.Error {
	named, live, result := section(in.Body, "spec"), section(in.stored.Values, "spec"), section(merged.Object, "spec")
	if result == nil || text(result, "type") == "ExternalName" {
		return nil
	}
	headless := text(live, "clusterIP") == "None"
	wasOurs := in.stored.Mine.Has(fieldset.Fields("spec", "clusterIP")) || in.stored.Mine.Has(fieldset.Fields("spec", "clusterIPs"))
	address, was := text(named, "clusterIP"), text(live, "clusterIP")
	switch dropped := wasOurs && address == "" && named["clusterIPs"] == nil && (result["clusterIP"] == nil || result["clusterIPs"] == nil); {
	case headless && dropped && named != nil:
		return field.Invalid(field.NewPath("spec", "clusterIP"), "None", "field is immutable, so a headless Service cannot get an address; delete the Service, or name clusterIP: None")
	case address != "" && was != "" && address != was: // Some such changes make the server panic.
		return field.Invalid(field.NewPath("spec", "clusterIPs").Index(0), address, "field is immutable")
	}
	policy, fresh := fieldset.Fields("spec", "ipFamilyPolicy"), "SingleStack"
	if headless && fieldset.IsEmpty(result["selector"]) {
		fresh = "RequireDualStack"
	}
	if in.stored.Mine.Has(policy) && result["ipFamilyPolicy"] == nil && text(live, "ipFamilyPolicy") != fresh {
		result = maps.Clone(result)
		result["ipFamilyPolicy"], merged.Object["spec"], merged.Beyond = fresh, result, policy
	}
	return nil
}

type networkPolicy struct{}

// prepare names the selector even if the whole spec is zero, since that policy denies all ingress to all Pods.
func (networkPolicy) prepare(d *fieldset.Desired) {
	if (filledLists{"policyTypes"}).prepare(d); d.Child && section(d.Body, "spec")["podSelector"] == nil {
		object.Section(d.Body, "spec")["podSelector"] = typed.Blank{Value: map[string]any{}}
	}
}

func (networkPolicy) contradictable() bool { return true }

// settle has the server derive policyTypes again, without which rules are ignored, or all egress is denied.
func (networkPolicy) settle(in mergeInput, merged *fieldset.Merged) *field.Error {
	named, result, p := section(in.Body, "spec"), section(merged.Object, "spec"), fieldset.Fields("spec", "policyTypes")
	types, ok := result["policyTypes"].([]any)
	if !ok || named["policyTypes"] != nil || !in.Child && len(in.stored.Others.At(p)) > 0 {
		return nil
	}
	ignored := named["ingress"] != nil && !slices.Contains(types, "Ingress") || !fieldset.IsEmpty(named["egress"]) && !slices.Contains(types, "Egress")
	lastRuleGone := slices.Contains(types, "Egress") && fieldset.IsEmpty(result["egress"]) && !fieldset.IsEmpty(section(in.stored.Values, "spec")["egress"])
	if ignored || lastRuleGone {
		merged.Object, merged.Beyond = fieldset.Without(merged.Object, []fieldset.Path{p}), p
	}
	return nil
}
