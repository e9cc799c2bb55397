package builtin

import (
	"encoding/json"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// OtherVersion converts between the two stable API versions that Events and
// HorizontalPodAutoscalers have. obj must not be used afterwards.
func OtherVersion(obj runtime.Object) runtime.Object {
	switch o := obj.(type) {
	case *corev1.Event:
		return &eventsv1.Event{
			ObjectMeta: o.ObjectMeta, EventTime: o.EventTime, Series: (*eventsv1.EventSeries)(o.Series),
			ReportingController: o.ReportingController, ReportingInstance: o.ReportingInstance, Action: o.Action,
			Reason: o.Reason, Regarding: o.InvolvedObject, Related: o.Related, Note: o.Message, Type: o.Type,
			DeprecatedSource: o.Source, DeprecatedFirstTimestamp: o.FirstTimestamp, DeprecatedLastTimestamp: o.LastTimestamp, DeprecatedCount: o.Count,
		}
	case *eventsv1.Event:
		return &corev1.Event{
			ObjectMeta: o.ObjectMeta, EventTime: o.EventTime, Series: (*corev1.EventSeries)(o.Series),
			ReportingController: o.ReportingController, ReportingInstance: o.ReportingInstance, Action: o.Action,
			Reason: o.Reason, InvolvedObject: o.Regarding, Related: o.Related, Message: o.Note, Type: o.Type,
			Source: o.DeprecatedSource, FirstTimestamp: o.DeprecatedFirstTimestamp, LastTimestamp: o.DeprecatedLastTimestamp, Count: o.DeprecatedCount,
		}
	case *autoscalingv2.HorizontalPodAutoscaler:
		return autoscalerToV1(o)
	case *autoscalingv1.HorizontalPodAutoscaler:
		return autoscalerToV2(o)
	}
	return obj
}

// remainderKey is the annotation in which autoscaling/v1 carries what only v2
// can say, so that a write through v1 does not lose it.
const remainderKey = "autoscaling.alpha.kubernetes.io/v2"

type remainder struct {
	Metrics    []autoscalingv2.MetricSpec                       `json:"metrics,omitempty"`
	Behavior   *autoscalingv2.HorizontalPodAutoscalerBehavior   `json:"behavior,omitempty"`
	Current    []autoscalingv2.MetricStatus                     `json:"currentMetrics,omitempty"`
	Conditions []autoscalingv2.HorizontalPodAutoscalerCondition `json:"conditions,omitempty"`
}

func autoscalerToV1(in *autoscalingv2.HorizontalPodAutoscaler) *autoscalingv1.HorizontalPodAutoscaler {
	out := &autoscalingv1.HorizontalPodAutoscaler{
		ObjectMeta: in.ObjectMeta,
		Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(in.Spec.ScaleTargetRef), MinReplicas: in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
		},
		Status: autoscalingv1.HorizontalPodAutoscalerStatus{
			ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
			CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas,
		},
	}
	others := slices.DeleteFunc(in.Spec.Metrics, func(m autoscalingv2.MetricSpec) bool {
		isCPU := m.Resource != nil && m.Resource.Name == corev1.ResourceCPU && m.Resource.Target.AverageUtilization != nil
		if isCPU {
			out.Spec.TargetCPUUtilizationPercentage = m.Resource.Target.AverageUtilization
		}
		return isCPU
	})
	if data, err := json.Marshal(remainder{others, in.Spec.Behavior, in.Status.CurrentMetrics, in.Status.Conditions}); err == nil && string(data) != "{}" {
		metav1.SetMetaDataAnnotation(&out.ObjectMeta, remainderKey, string(data))
	}
	return out
}

func autoscalerToV2(in *autoscalingv1.HorizontalPodAutoscaler) *autoscalingv2.HorizontalPodAutoscaler {
	var rest remainder
	if json.Unmarshal([]byte(in.Annotations[remainderKey]), &rest) != nil {
		rest = remainder{}
	}
	delete(in.Annotations, remainderKey)
	if target := in.Spec.TargetCPUUtilizationPercentage; target != nil {
		rest.Metrics = append(rest.Metrics, cpuMetric(*target))
	}
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: in.ObjectMeta,
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(in.Spec.ScaleTargetRef), MinReplicas: in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
			Metrics: rest.Metrics, Behavior: rest.Behavior,
		},
		Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
			CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas,
			CurrentMetrics: rest.Current, Conditions: rest.Conditions,
		},
	}
}

func cpuMetric(utilization int32) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
		Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &utilization},
	}}
}
