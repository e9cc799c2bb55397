package builtin

import (
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// defaultPod sets what a Pod gets and a template does not.
func defaultPod(pod *corev1.Pod) {
	s, status := &pod.Spec, &pod.Status
	fill(&s.EnableServiceLinks, new(true))
	if ptr.Deref(s.TerminationGracePeriodSeconds, 0) < 0 {
		s.TerminationGracePeriodSeconds = new(int64(1))
	}
	for c := range containers(s) {
		fillResources(&c.Resources.Requests, c.Resources.Limits, func(corev1.ResourceName) bool { return true })
		if s.HostNetwork {
			for i := range c.Ports {
				fill(&c.Ports[i].HostPort, c.Ports[i].ContainerPort)
			}
		}
	}
	if r := s.Resources; r != nil && len(r.Limits)+len(r.Requests) > 0 {
		fillResources(&r.Limits, peak(s, limitsOf), func(name corev1.ResourceName) bool {
			_, requested := r.Requests[name]
			return isHugePages(name) && !requested
		})
		if len(r.Limits) > 0 {
			fillResources(&r.Requests, peak(s, requestsOf), isCompute)
			fillResources(&r.Requests, r.Limits, func(name corev1.ResourceName) bool { return isCompute(name) || isHugePages(name) })
		}
	}
	if status.PodIP != "" && (len(status.PodIPs) == 0 || status.PodIPs[0].IP != status.PodIP) {
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	} else if len(status.PodIPs) > 0 {
		status.PodIP = status.PodIPs[0].IP
	}
	for c := range containerStatuses(status) {
		roundUp(c.AllocatedResources)
		if c.Resources != nil {
			roundUp(c.Resources.Limits, c.Resources.Requests)
		}
	}
}

func defaultPodSpec(s *corev1.PodSpec) {
	fill(&s.DNSPolicy, corev1.DNSClusterFirst)
	fill(&s.RestartPolicy, corev1.RestartPolicyAlways)
	fill(&s.SecurityContext, &corev1.PodSecurityContext{})
	fill(&s.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	fill(&s.SchedulerName, corev1.DefaultSchedulerName)
	fill(&s.ServiceAccountName, s.DeprecatedServiceAccount)
	s.DeprecatedServiceAccount = s.ServiceAccountName
	roundUp(s.Overhead)
	if s.Resources != nil {
		roundUp(s.Resources.Limits, s.Resources.Requests)
	}
	for c := range allContainers(s) {
		defaultContainer(c)
	}
	for i := range s.Volumes {
		defaultVolume(&s.Volumes[i].VolumeSource)
	}
}

// latestImages matches a well-formed image whose tag is latest, or that has neither a tag nor a digest.
var latestImages = regexp.MustCompile(`^([\w.-]+(:\d+)?/)?[a-z0-9]+([._/-]+[a-z0-9]+)*(:latest(@.+)?)?$`)

func defaultContainer(c *corev1.Container) {
	if c.ImagePullPolicy == "" && len("library/"+c.Image) <= 255 && latestImages.MatchString(c.Image) {
		c.ImagePullPolicy = corev1.PullAlways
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
	roundUp(c.Resources.Limits, c.Resources.Requests)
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

// defaultVolume covers every source that is set, so that one which is refused for being the second has its defaults too.
func defaultVolume(v *corev1.VolumeSource) {
	const mode int32 = 0o644
	var files []corev1.DownwardAPIVolumeFile
	if *v == (corev1.VolumeSource{}) {
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	}
	if v.Secret != nil {
		fill(&v.Secret.DefaultMode, new(mode))
	}
	if v.ConfigMap != nil {
		fill(&v.ConfigMap.DefaultMode, new(mode))
	}
	if v.HostPath != nil {
		fill(&v.HostPath.Type, new(corev1.HostPathUnset))
	}
	if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
		defaultClaimSpec(&v.Ephemeral.VolumeClaimTemplate.Spec)
	}
	if v.DownwardAPI != nil {
		fill(&v.DownwardAPI.DefaultMode, new(mode))
		files = append(files, v.DownwardAPI.Items...)
	}
	if v.Projected != nil {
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
	defaultDriver(v)
}

func defaultDriver(v *corev1.VolumeSource) {
	if v.ISCSI != nil {
		fill(&v.ISCSI.ISCSIInterface, "default")
	}
	if s := v.RBD; s != nil {
		fill(&s.RBDPool, "rbd")
		fill(&s.RadosUser, "admin")
		fill(&s.Keyring, "/etc/ceph/keyring")
	}
	if s := v.AzureDisk; s != nil {
		fill(&s.CachingMode, new(corev1.AzureDataDiskCachingReadWrite))
		fill(&s.FSType, new("ext4"))
		fill(&s.ReadOnly, new(false))
		fill(&s.Kind, new(corev1.AzureSharedBlobDisk))
	}
	if s := v.ScaleIO; s != nil {
		fill(&s.StorageMode, "ThinProvisioned")
		fill(&s.FSType, "xfs")
	}
}
