package builtin

import (
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func containers(s *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [][]corev1.Container{s.InitContainers, s.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// defaultPod sets what a Pod gets and a template does not.
func defaultPod(pod *corev1.Pod) {
	fill(&pod.Spec.EnableServiceLinks, new(true))
	for c := range containers(&pod.Spec) {
		for name, limit := range c.Resources.Limits {
			if c.Resources.Requests == nil {
				c.Resources.Requests = corev1.ResourceList{}
			}
			if _, ok := c.Resources.Requests[name]; !ok {
				c.Resources.Requests[name] = limit.DeepCopy()
			}
		}
		if pod.Spec.HostNetwork {
			for i := range c.Ports {
				fill(&c.Ports[i].HostPort, c.Ports[i].ContainerPort)
			}
		}
	}
	defaultPodSpec(&pod.Spec)
}

func defaultPodSpec(s *corev1.PodSpec) {
	fill(&s.DNSPolicy, corev1.DNSClusterFirst)
	fill(&s.RestartPolicy, corev1.RestartPolicyAlways)
	fill(&s.SecurityContext, &corev1.PodSecurityContext{})
	fill(&s.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	fill(&s.SchedulerName, corev1.DefaultSchedulerName)
	fill(&s.ServiceAccountName, s.DeprecatedServiceAccount)
	s.DeprecatedServiceAccount = s.ServiceAccountName
	for c := range containers(s) {
		defaultContainer(c)
	}
	for i := range s.EphemeralContainers {
		defaultContainer((*corev1.Container)(&s.EphemeralContainers[i].EphemeralContainerCommon))
	}
	for i := range s.Volumes {
		defaultVolume(&s.Volumes[i].VolumeSource)
	}
}

func defaultContainer(c *corev1.Container) {
	name, _, pinned := strings.Cut(c.Image, "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || c.Image != "" && !tagged && !pinned {
		fill(&c.ImagePullPolicy, corev1.PullAlways)
	}
	fill(&c.ImagePullPolicy, corev1.PullIfNotPresent)
	fill(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	fill(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		fill(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, env := range c.Env {
		if env.ValueFrom != nil {
			defaultFieldRef(env.ValueFrom.FieldRef)
		}
	}
	for _, list := range []corev1.ResourceList{c.Resources.Limits, c.Resources.Requests} {
		for name, quantity := range list {
			quantity.RoundUp(resource.Milli)
			list[name] = quantity
		}
	}
	for _, p := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		if p == nil {
			continue
		}
		fill(&p.TimeoutSeconds, 1)
		fill(&p.PeriodSeconds, 10)
		fill(&p.SuccessThreshold, 1)
		fill(&p.FailureThreshold, 3)
		defaultHTTPGet(p.HTTPGet)
		if p.GRPC != nil {
			fill(&p.GRPC.Service, new(""))
		}
	}
	if c.Lifecycle != nil {
		for _, handler := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if handler != nil {
				defaultHTTPGet(handler.HTTPGet)
			}
		}
	}
}

func defaultHTTPGet(get *corev1.HTTPGetAction) {
	if get != nil {
		fill(&get.Path, "/")
		fill(&get.Scheme, corev1.URISchemeHTTP)
	}
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		fill(&ref.APIVersion, "v1")
	}
}

func defaultVolume(v *corev1.VolumeSource) {
	const mode int32 = 0o644
	var files []corev1.DownwardAPIVolumeFile
	switch {
	case *v == corev1.VolumeSource{}:
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case v.Secret != nil:
		fill(&v.Secret.DefaultMode, new(mode))
	case v.ConfigMap != nil:
		fill(&v.ConfigMap.DefaultMode, new(mode))
	case v.HostPath != nil:
		fill(&v.HostPath.Type, new(corev1.HostPathUnset))
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		fill(&v.Ephemeral.VolumeClaimTemplate.Spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
	case v.DownwardAPI != nil:
		fill(&v.DownwardAPI.DefaultMode, new(mode))
		files = v.DownwardAPI.Items
	case v.Projected != nil:
		fill(&v.Projected.DefaultMode, new(mode))
		for _, source := range v.Projected.Sources {
			if source.ServiceAccountToken != nil {
				fill(&source.ServiceAccountToken.ExpirationSeconds, new(int64(3600)))
			}
			if source.DownwardAPI != nil {
				files = append(files, source.DownwardAPI.Items...)
			}
		}
	}
	for _, file := range files {
		defaultFieldRef(file.FieldRef)
	}
}

// admitPod does the work of the admission plugins that every cluster runs.
func admitPod(s *corev1.PodSpec) {
	fill(&s.Priority, new(int32(0)))
	fill(&s.PreemptionPolicy, new(corev1.PreemptLowerPriority))
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !slices.ContainsFunc(s.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == taint || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		}) {
			s.Tolerations = append(s.Tolerations, corev1.Toleration{
				Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
			})
		}
	}
}

func qosClass(s *corev1.PodSpec) corev1.PodQOSClass {
	asks, guaranteed := false, true
	for c := range containers(s) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			request, limit := c.Resources.Requests[name], c.Resources.Limits[name]
			asks = asks || !request.IsZero() || !limit.IsZero()
			guaranteed = guaranteed && !limit.IsZero() && limit.Equal(request)
		}
	}
	switch {
	case !asks:
		return corev1.PodQOSBestEffort
	case guaranteed:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}

// GracePeriod returns the seconds for which a deleted object stays. Only a Pod
// that is running on a node has any.
func GracePeriod(obj runtime.Object, requested *int64) int64 {
	pod, ok := obj.(*corev1.Pod)
	if !ok || pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		return 0
	}
	fill(&requested, pod.Spec.TerminationGracePeriodSeconds)
	if *requested < 0 {
		return 1
	}
	return *requested
}

func (p *problems) podSpec(s *corev1.PodSpec, path *field.Path) {
	if len(s.Containers) == 0 {
		p.add(field.Required(path.Child("containers"), ""))
	}
	volumes := map[string]bool{}
	for i, v := range s.Volumes {
		p.uniqueLabel(v.Name, volumes, path.Child("volumes").Index(i).Child("name"))
	}
	names := map[string]bool{}
	for i := range s.Containers {
		p.container(&s.Containers[i], names, volumes, path.Child("containers").Index(i))
	}
	for i := range s.InitContainers {
		p.container(&s.InitContainers[i], names, volumes, path.Child("initContainers").Index(i))
	}
}

func (p *problems) container(c *corev1.Container, names, volumes map[string]bool, path *field.Path) {
	p.uniqueLabel(c.Name, names, path.Child("name"))
	if c.Image == "" {
		p.add(field.Required(path.Child("image"), ""))
	}
	for i, port := range c.Ports {
		at := path.Child("ports").Index(i)
		if port.Name != "" {
			p.invalid(at.Child("name"), port.Name, validation.IsValidPortName(port.Name))
		}
		if port.ContainerPort == 0 {
			p.add(field.Required(at.Child("containerPort"), ""))
		} else {
			p.invalid(at.Child("containerPort"), port.ContainerPort, validation.IsValidPortNum(int(port.ContainerPort)))
		}
	}
	for i, env := range c.Env {
		if env.Name == "" {
			p.add(field.Required(path.Child("env").Index(i).Child("name"), ""))
		}
	}
	for i, mount := range c.VolumeMounts {
		if !volumes[mount.Name] {
			p.add(field.NotFound(path.Child("volumeMounts").Index(i).Child("name"), mount.Name))
		}
	}
	for name, request := range c.Resources.Requests {
		if limit, ok := c.Resources.Limits[name]; ok && request.Cmp(limit) > 0 {
			p.add(field.Invalid(path.Child("resources", "requests"), request.String(), "must be less than or equal to "+string(name)+" limit of "+limit.String()))
		}
	}
}

func (p *problems) podUpdate(s, old *corev1.PodSpec) {
	path := field.NewPath("spec")
	if len(s.Containers) != len(old.Containers) || len(s.InitContainers) != len(old.InitContainers) {
		p.add(field.Forbidden(path.Child("containers"), "pod updates may not add or remove containers"))
		return
	}
	for _, was := range old.Tolerations {
		if !slices.ContainsFunc(s.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&was) }) {
			p.add(field.Forbidden(path.Child("tolerations"), "existing toleration can not be modified except its tolerationSeconds"))
			break
		}
	}
	rest := s.DeepCopy()
	was := slices.Collect(containers(old))
	for i, c := range slices.Collect(containers(rest)) {
		c.Image = was[i].Image
	}
	rest.ActiveDeadlineSeconds, rest.Tolerations, rest.SchedulingGates = old.ActiveDeadlineSeconds, old.Tolerations, old.SchedulingGates
	if len(old.SchedulingGates) > 0 {
		rest.NodeSelector, rest.Affinity = old.NodeSelector, old.Affinity
	}
	if !equality.Semantic.DeepEqual(rest, old) {
		p.add(field.Forbidden(path, "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations)"))
	}
}
