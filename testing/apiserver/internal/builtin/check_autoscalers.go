package builtin

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func (p place) autoscaler(a, old *autoscalingv2.HorizontalPodAutoscaler) {
	s, target := &a.Spec, a.Spec.ScaleTargetRef
	atLeast(p.at("minReplicas"), s.MinReplicas, 1)
	atLeast(p.at("maxReplicas"), &s.MaxReplicas, max(1, *s.MinReplicas))
	unchanged := old != nil && old.Spec.ScaleTargetRef.APIVersion == target.APIVersion && old.Spec.ScaleTargetRef.Kind == target.Kind
	p.at("scaleTargetRef").objectReference(target, !unchanged && target.Kind != "ReplicationController")
	each(p.at("metrics"), s.Metrics, place.metric)
	p.at("metrics").forbidden(*s.MinReplicas == 0 && !slices.ContainsFunc(s.Metrics, func(m autoscalingv2.MetricSpec) bool {
		return m.Type == autoscalingv2.ObjectMetricSourceType || m.Type == autoscalingv2.ExternalMetricSourceType
	}), "scaling to zero needs an Object or External metric")
	if s.Behavior != nil {
		p.at("behavior", "scaleUp").scalingRules(s.Behavior.ScaleUp)
		p.at("behavior", "scaleDown").scalingRules(s.Behavior.ScaleDown)
	}
}

func (p place) objectReference(ref autoscalingv2.CrossVersionObjectReference, needsGroup bool) {
	p.at("kind").required(pathSegment, ref.Kind)
	p.at("name").required(pathSegment, ref.Name)
	gv, err := schema.ParseGroupVersion(ref.APIVersion)
	p.at("apiVersion").invalid(err != nil || needsGroup && gv.Group == "", ref.APIVersion, "must be GROUP/VERSION")
}

func (p place) scalingRules(r *autoscalingv2.HPAScalingRules) {
	within(p.at("stabilizationWindowSeconds"), r.StabilizationWindowSeconds, 0, 3600)
	oneOfIfSet(p.at("selectPolicy"), r.SelectPolicy, "Disabled", "Max", "Min")
	p.at("policies").missing(len(r.Policies) == 0, "")
	each(p.at("policies"), r.Policies, func(p place, policy *autoscalingv2.HPAScalingPolicy) {
		oneOf(p.at("type"), policy.Type, "Percent", "Pods")
		atLeast(p.at("value"), &policy.Value, 1)
		within(p.at("periodSeconds"), &policy.PeriodSeconds, 1, 1800)
	})
}

func (p place) metric(m *autoscalingv2.MetricSpec) {
	p.needs("type", string(m.Type))
	oneOf(p.at("type"), m.Type, "ContainerResource", "External", "Object", "Pods", "Resource")
	several := count(m.Object != nil, m.External != nil, m.Pods != nil, m.Resource != nil, m.ContainerResource != nil) > 1
	arm := func(name string, typ autoscalingv2.MetricSourceType, set bool) {
		p.at(name).missing(m.Type == typ && !set, "must populate information for the given metric source")
		p.at(name).forbidden(m.Type != typ && set && several, "must populate the given metric source only")
	}
	arm("object", "Object", m.Object != nil)
	arm("external", "External", m.External != nil)
	arm("pods", "Pods", m.Pods != nil)
	arm("resource", "Resource", m.Resource != nil)
	arm("containerResource", "ContainerResource", m.ContainerResource != nil)
	switch {
	case m.Object != nil:
		p, t := p.at("object"), m.Object.Target
		p.at("describedObject").objectReference(m.Object.DescribedObject, false)
		p.namedMetric(m.Object.Metric, t, t.Value != nil)
	case m.External != nil:
		p, t := p.at("external"), m.External.Target
		p.namedMetric(m.External.Metric, t, t.Value != nil)
		p.at("target", "value").forbidden(t.Value != nil && t.AverageValue != nil, "cannot be combined with averageValue")
	case m.Pods != nil:
		p.at("pods").namedMetric(m.Pods.Metric, m.Pods.Target, false)
	case m.Resource != nil:
		p.at("resource").resourceMetric(m.Resource.Name, m.Resource.Target)
	case m.ContainerResource != nil:
		p, s := p.at("containerResource"), m.ContainerResource
		p.resourceMetric(s.Name, s.Target)
		if s.Name != "" {
			p.at("name").containerResource(s.Name)
		}
		p.at("container").required(dnsLabel, s.Container)
	}
}

func (p place) namedMetric(id autoscalingv2.MetricIdentifier, t autoscalingv2.MetricTarget, hasTotal bool) {
	p.at("metric", "name").required(pathSegment, id.Name)
	p.at("target").metricTarget(t)
	p.at("target", "averageValue").missing(t.AverageValue == nil && !hasTotal, "")
}

func (p place) resourceMetric(name corev1.ResourceName, t autoscalingv2.MetricTarget) {
	p.needs("name", string(name))
	p.at("target").metricTarget(t)
	p.at("target", "averageUtilization").missing(t.AverageUtilization == nil && t.AverageValue == nil, "must set either a target raw value or a target utilization")
	p.at("target", "averageValue").forbidden(t.AverageUtilization != nil && t.AverageValue != nil, "may not set both a target raw value and a target utilization")
}

func (p place) metricTarget(t autoscalingv2.MetricTarget) {
	p.needs("type", string(t.Type))
	p.at("type").invalid(!slices.Contains([]autoscalingv2.MetricTargetType{"Utilization", "Value", "AverageValue"}, t.Type), t.Type, "must be either Utilization, Value, or AverageValue")
	p.at("value").invalid(t.Value != nil && t.Value.Sign() <= 0, t.Value, "must be positive")
	p.at("averageValue").invalid(t.AverageValue != nil && t.AverageValue.Sign() <= 0, t.AverageValue, "must be positive")
	atLeast(p.at("averageUtilization"), t.AverageUtilization, 1)
}
