package builtin

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// The linked k8s.io/api has fields that Kubernetes 1.34 lacks, or keeps behind a feature gate
// that is off. A cluster of that release drops both, and so does this file.

// dropped names the fields that were cleared, each with its parent.
type dropped []string

// drop does not write to a field that is clear already, since that may be shared with a stored object.
func drop[T any](d *dropped, name string, field *T) {
	if value := reflect.ValueOf(field).Elem(); !value.IsZero() {
		value.SetZero()
		if !slices.Contains(*d, name) {
			*d = append(*d, name)
		}
	}
}

// DropUnknown clears the fields that came after Kubernetes 1.34, and returns their names.
func DropUnknown(obj runtime.Object) []string {
	var d dropped
	switch o := obj.(type) {
	case *corev1.Pod:
		drop(&d, "status.allocatedResources", &o.Status.AllocatedResources)
		drop(&d, "status.resources", &o.Status.Resources)
		drop(&d, "status.nodeAllocatableResourceClaimStatuses", &o.Status.NodeAllocatableResourceClaimStatuses)
		drop(&d, "status.volumeHealth", &o.Status.VolumeHealth)
		for c := range containerStatuses(&o.Status) {
			for i := range c.VolumeMounts {
				drop(&d, "volumeMounts.volumeStatus", &c.VolumeMounts[i].VolumeStatus)
			}
		}
	case *corev1.PersistentVolumeClaim:
		drop(&d, "status.healthStatus", &o.Status.HealthStatus)
	case *appsv1.StatefulSet:
		for i := range o.Spec.VolumeClaimTemplates {
			d = append(d, DropUnknown(&o.Spec.VolumeClaimTemplates[i])...)
		}
	case *batchv1.Job:
		drop(&d, "spec.scheduling", &o.Spec.Scheduling)
	case *batchv1.CronJob:
		drop(&d, "spec.scheduling", &o.Spec.JobTemplate.Spec.Scheduling)
	case *autoscalingv2.HorizontalPodAutoscaler:
		for i := range o.Status.Conditions {
			drop(&d, "conditions.observedGeneration", &o.Status.Conditions[i].ObservedGeneration)
		}
	}
	if s := podSpecOf(obj); s != nil {
		drop(&d, "spec.schedulingGroup", &s.SchedulingGroup)
		drop(&d, "spec.evictionResponders", &s.EvictionResponders)
		for c := range allContainers(s) {
			d.unknownInContainer(c)
		}
		for i := range s.Volumes {
			d.unknownInVolume(&s.Volumes[i].VolumeSource)
		}
	}
	return d
}

func (d *dropped) unknownInContainer(c *corev1.Container) {
	for i := range c.VolumeMounts {
		drop(d, "volumeMounts.bindMountOptions", &c.VolumeMounts[i].BindMountOptions)
	}
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		if probe != nil && probe.HTTPGet != nil {
			drop(d, "httpGet.protocol", &probe.HTTPGet.Protocol)
		}
		if probe != nil && probe.GRPC != nil {
			drop(d, "grpc.mode", &probe.GRPC.Mode)
		}
	}
	if c.Lifecycle != nil {
		for _, handler := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if handler != nil && handler.HTTPGet != nil {
				drop(d, "httpGet.protocol", &handler.HTTPGet.Protocol)
			}
		}
	}
}

func (d *dropped) unknownInVolume(v *corev1.VolumeSource) {
	keys := func(items []corev1.KeyToPath) {
		for i := range items {
			drop(d, "items.user", &items[i].User)
		}
	}
	files := func(items []corev1.DownwardAPIVolumeFile) {
		for i := range items {
			drop(d, "items.user", &items[i].User)
		}
	}
	if v.EmptyDir != nil {
		drop(d, "emptyDir.mode", &v.EmptyDir.Mode)
	}
	if v.Secret != nil {
		drop(d, "secret.defaultUser", &v.Secret.DefaultUser)
		keys(v.Secret.Items)
	}
	if v.ConfigMap != nil {
		drop(d, "configMap.defaultUser", &v.ConfigMap.DefaultUser)
		keys(v.ConfigMap.Items)
	}
	if v.DownwardAPI != nil {
		drop(d, "downwardAPI.defaultUser", &v.DownwardAPI.DefaultUser)
		files(v.DownwardAPI.Items)
	}
	if v.Projected == nil {
		return
	}
	drop(d, "projected.defaultUser", &v.Projected.DefaultUser)
	for _, s := range v.Projected.Sources {
		if s.Secret != nil {
			keys(s.Secret.Items)
		}
		if s.ConfigMap != nil {
			keys(s.ConfigMap.Items)
		}
		if s.DownwardAPI != nil {
			files(s.DownwardAPI.Items)
		}
		if s.ServiceAccountToken != nil {
			drop(d, "serviceAccountToken.user", &s.ServiceAccountToken.User)
		}
	}
}

// DropDisabled clears the fields whose feature gates are off in Kubernetes 1.34, and returns their names.
// Old is nil on a create.
func DropDisabled(obj, old runtime.Object) []string {
	var d dropped
	switch o := obj.(type) {
	case *corev1.Pod:
		drop(&d, "status.extendedResourceClaimStatus", &o.Status.ExtendedResourceClaimStatus)
		for c := range containerStatuses(&o.Status) {
			drop(&d, "containerStatuses.allocatedResourcesStatus", &c.AllocatedResourcesStatus)
		}
	case *corev1.PersistentVolumeClaim:
		if ref, old := o.Spec.DataSourceRef, as(o, old); ref != nil && ptr.Deref(ref.Namespace, "") != "" && (old == nil || old.Spec.DataSourceRef == nil) {
			drop(&d, "spec.dataSourceRef", &o.Spec.DataSourceRef)
		}
	case *appsv1.Deployment:
		drop(&d, "status.terminatingReplicas", &o.Status.TerminatingReplicas)
	case *appsv1.ReplicaSet:
		drop(&d, "status.terminatingReplicas", &o.Status.TerminatingReplicas)
	case *appsv1.StatefulSet:
		if rolling := o.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
			drop(&d, "rollingUpdate.maxUnavailable", &rolling.MaxUnavailable)
		}
	case *autoscalingv2.HorizontalPodAutoscaler:
		if b := o.Spec.Behavior; b != nil && b.ScaleUp != nil && b.ScaleDown != nil {
			drop(&d, "scaleUp.tolerance", &b.ScaleUp.Tolerance)
			drop(&d, "scaleDown.tolerance", &b.ScaleDown.Tolerance)
		}
	}
	if s := podSpecOf(obj); s != nil {
		d.disabledInPod(s)
	}
	return d
}

func (d *dropped) disabledInPod(s *corev1.PodSpec) {
	drop(d, "spec.hostnameOverride", &s.HostnameOverride)
	for i, c := range slices.Collect(allContainers(s)) {
		if i >= len(s.InitContainers) || !isSidecar(c) {
			drop(d, "containers.restartPolicy", &c.RestartPolicy)
		}
		drop(d, "containers.restartPolicyRules", &c.RestartPolicyRules)
		if c.Lifecycle != nil && c.Lifecycle.StopSignal != nil {
			if drop(d, "lifecycle.stopSignal", &c.Lifecycle.StopSignal); *c.Lifecycle == (corev1.Lifecycle{}) {
				c.Lifecycle = nil
			}
		}
		for _, env := range c.Env {
			if env.ValueFrom != nil {
				drop(d, "valueFrom.fileKeyRef", &env.ValueFrom.FileKeyRef)
			}
		}
	}
	for i, v := range slices.Backward(s.Volumes) {
		if v.Image != nil {
			drop(d, "volumes.image", &v.Image)
			s.Volumes = slices.Delete(s.Volumes, i, i+1)
			for c := range allContainers(s) {
				c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name })
			}
		} else if v.Projected != nil {
			for j := range v.Projected.Sources {
				drop(d, "sources.clusterTrustBundle", &v.Projected.Sources[j].ClusterTrustBundle)
				drop(d, "sources.podCertificate", &v.Projected.Sources[j].PodCertificate)
			}
		}
	}
}
