package builtin

import (
	"net/url"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

func (p place) validatingWebhooks(c *admissionv1.ValidatingWebhookConfiguration) {
	names := sets.New[string]()
	each(p.at("webhooks"), c.Webhooks, func(p place, w *admissionv1.ValidatingWebhook) { p.webhook(w, names) })
}

func (p place) mutatingWebhooks(c *admissionv1.MutatingWebhookConfiguration) {
	names := sets.New[string]()
	each(p.at("webhooks"), c.Webhooks, func(p place, w *admissionv1.MutatingWebhook) {
		oneOfIfSet(p.at("reinvocationPolicy"), w.ReinvocationPolicy, "IfNeeded", "Never")
		p.webhook(&admissionv1.ValidatingWebhook{
			Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy,
			NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, SideEffects: w.SideEffects, TimeoutSeconds: w.TimeoutSeconds,
			AdmissionReviewVersions: w.AdmissionReviewVersions, MatchConditions: w.MatchConditions,
		}, names)
	})
}

func (p place) webhook(w *admissionv1.ValidatingWebhook, names sets.Set[string]) {
	p.add(validation.IsFullyQualifiedName(p.path.Child("name"), w.Name)...)
	if w.Name != "" {
		unique(p.at("name"), names, w.Name)
	}
	each(p.at("rules"), w.Rules, place.webhookRule)
	oneOfIfSet(p.at("failurePolicy"), w.FailurePolicy, "Fail", "Ignore")
	oneOfIfSet(p.at("matchPolicy"), w.MatchPolicy, "Equivalent", "Exact")
	p.at("sideEffects").missing(w.SideEffects == nil, "must specify one of None, NoneOnDryRun")
	oneOfIfSet(p.at("sideEffects"), w.SideEffects, "None", "NoneOnDryRun")
	within(p.at("timeoutSeconds"), w.TimeoutSeconds, 1, 30)
	p.at("namespaceSelector").selector(w.NamespaceSelector)
	p.at("objectSelector").selector(w.ObjectSelector)
	p.at("clientConfig").webhookClient(&w.ClientConfig)
	p.at("matchConditions").tooMany(len(w.MatchConditions), 64)
	conditions := sets.New[string]()
	each(p.at("matchConditions"), w.MatchConditions, func(p place, c *admissionv1.MatchCondition) {
		p.at("expression").required(matchExpression, strings.TrimSpace(c.Expression))
		if p.at("name").required(labelKey, c.Name); c.Name != "" {
			unique(p.at("name"), conditions, c.Name)
		}
	})
	p, versions := p.at("admissionReviewVersions"), w.AdmissionReviewVersions
	if !p.missing(len(versions) == 0, "must specify one of v1, v1beta1") {
		p.invalid(!slices.Contains(versions, "v1") && !slices.Contains(versions, "v1beta1"), versions, "must include at least one of v1, v1beta1")
	}
	for i, version := range versions {
		p.item(i).invalid(slices.Contains(versions[:i], version), version, "duplicate version")
		p.item(i).is(validation.IsDNS1035Label, version)
	}
}

func (p place) webhookClient(c *admissionv1.WebhookClientConfig) {
	if p.missing((c.URL == nil) == (c.Service == nil), "exactly one of url or service is required") {
		return
	}
	if c.URL != nil {
		if u, err := url.Parse(*c.URL); !p.at("url").missing(err != nil, "must be a URL") {
			p.at("url").invalid(u.Scheme != "https" || u.Host == "" || u.User != nil || u.Fragment != "" || u.RawQuery != "", u.Redacted(), "must be https://HOST[/PATH]")
		}
		return
	}
	p, s := p.at("service"), c.Service
	// The real server blames each of these two for the other.
	p.at("namespace").missing(s.Name == "", "the Service needs a name and a namespace")
	p.at("name").missing(s.Namespace == "", "the Service needs a name and a namespace")
	p.at("port").portNumber(*s.Port)
	if path := ptr.Deref(s.Path, ""); path != "" && path != "/" && !p.at("path").invalid(path[0] != '/', path, "must start with a '/'") {
		for segment := range strings.SplitSeq(strings.TrimSuffix(path[1:], "/"), "/") {
			p.at("path").is(dnsName, segment)
		}
	}
}

// wildcardList checks a list that is not empty, and in which all stands alone.
func wildcardList[T ~string](p place, list []T, all T) {
	p.missing(len(list) == 0, "")
	p.invalid(len(list) > 1 && slices.Contains(list, all), list, "'"+string(all)+"' must stand alone")
}

func (p place) webhookRule(r *admissionv1.RuleWithOperations) {
	wildcardList(p.at("operations"), r.Operations, "*")
	wildcardList(p.at("apiGroups"), r.APIGroups, "*")
	wildcardList(p.at("apiVersions"), r.APIVersions, "*")
	wildcardList(p.at("resources"), r.Resources, "*/*")
	each(p.at("operations"), r.Operations, func(p place, op *admissionv1.OperationType) {
		oneOf(p, *op, "*", "CONNECT", "CREATE", "DELETE", "UPDATE")
	})
	each(p.at("apiVersions"), r.APIVersions, func(p place, version *string) { p.missing(*version == "", "") })
	oneOfIfSet(p.at("scope"), r.Scope, "*", "Cluster", "Namespaced")
	p, lastPlain := p.at("resources"), "*"
	for i, name := range r.Resources {
		if resource, sub, ok := strings.Cut(name, "/"); ok {
			p.item(i).invalid(slices.Contains(r.Resources[:i], resource+"/*") || slices.Contains(r.Resources[:i], "*/"+sub), name, "an earlier wildcard covers it")
		} else if !p.item(i).missing(name == "", "") {
			lastPlain = name
		}
	}
	p.invalid(lastPlain != "*" && slices.Contains(r.Resources, "*"), r.Resources, "'*' covers the other resources")
}
