package gaps

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
)

const enforceLabel = "pod-security.kubernetes.io/enforce"

// podSecurity holds Pods and templates to the Pod Security Standards of Kubernetes 1.34.
func (d *Detector) podSecurity(w write) {
	template := templateOf(w.obj)
	_, isPod := w.obj.(*corev1.Pod)
	if template == nil || isPod && !w.creates() && w.Subresource != "ephemeralcontainers" || !isPod && w.Subresource != "" {
		return
	}
	level := d.namespaceLabels(w.Namespace)[enforceLabel]
	if level == "" || level == "privileged" {
		return
	}
	broken := breaches{}
	if broken.baseline(template); level != "baseline" {
		broken.restricted(&template.Spec)
	}
	if len(broken) == 0 {
		return
	}
	refused, c := w.String(), cause{PodSecurity, w.Namespace}
	if !isPod {
		refused, c.name = "the Pods of "+refused, "templates in "+c.name
	}
	d.skipped(c, isPod, "the label %s=%s of its namespace would refuse %s (%s)", enforceLabel, level, refused, strings.Join(slices.Sorted(maps.Keys(broken)), ", "))
}

// templateOf returns what a Pod or a workload's Pods are made of, or nil.
func templateOf(obj kinds.Object) *corev1.PodTemplateSpec {
	switch o := obj.(type) {
	case *corev1.Pod:
		return &corev1.PodTemplateSpec{ObjectMeta: o.ObjectMeta, Spec: o.Spec}
	case *corev1.ReplicationController:
		return o.Spec.Template
	case *appsv1.Deployment:
		return &o.Spec.Template
	case *appsv1.ReplicaSet:
		return &o.Spec.Template
	case *appsv1.StatefulSet:
		return &o.Spec.Template
	case *appsv1.DaemonSet:
		return &o.Spec.Template
	case *batchv1.Job:
		return &o.Spec.Template
	case *batchv1.CronJob:
		return &o.Spec.JobTemplate.Spec.Template
	}
	return nil
}

// breaches is the set of fields that break a level.
type breaches map[string]bool

func (b breaches) add(field string, broken bool) {
	if broken {
		b[field] = true
	}
}

// allContainers gives each container a securityContext, so that rules need not look for nil.
func allContainers(pod *corev1.PodSpec) []corev1.Container {
	all := slices.Concat(pod.InitContainers, pod.Containers)
	for _, c := range pod.EphemeralContainers {
		all = append(all, corev1.Container(c.EphemeralContainerCommon))
	}
	for i := range all {
		all[i].SecurityContext = cmp.Or(all[i].SecurityContext, &corev1.SecurityContext{})
	}
	return all
}

func (b breaches) baseline(template *corev1.PodTemplateSpec) {
	pod := &template.Spec
	b.add("hostNetwork", pod.HostNetwork)
	b.add("hostPID", pod.HostPID)
	b.add("hostIPC", pod.HostIPC)
	b.add("hostPath", slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil }))
	for key, profile := range template.Annotations {
		if strings.HasPrefix(key, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix) {
			b.add("appArmorProfile", profile == corev1.DeprecatedAppArmorBetaProfileNameUnconfined)
		}
	}
	if s := pod.SecurityContext; s != nil {
		b.confinement(s.SeccompProfile, s.AppArmorProfile, s.SELinuxOptions, s.WindowsOptions)
		b.add("sysctls", slices.ContainsFunc(s.Sysctls, func(s corev1.Sysctl) bool { return !isSafeSysctl(s.Name) }))
	}
	for _, c := range allContainers(pod) {
		s := c.SecurityContext
		b.confinement(s.SeccompProfile, s.AppArmorProfile, s.SELinuxOptions, s.WindowsOptions)
		b.add("privileged", ptr.Deref(s.Privileged, false))
		b.add("procMount", ptr.Deref(s.ProcMount, corev1.DefaultProcMount) != corev1.DefaultProcMount)
		b.add("hostPort", slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 }))
		b.add("the host of a probe or a hook", namesHost(&c))
		b.add("capabilities", addsBeyond(s.Capabilities, "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
			"NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"))
	}
}

// confinement checks the settings that a Pod and a container both have.
func (b breaches) confinement(seccomp *corev1.SeccompProfile, appArmor *corev1.AppArmorProfile, seLinux *corev1.SELinuxOptions, windows *corev1.WindowsSecurityContextOptions) {
	b.add("seccompProfile", seccomp != nil && seccomp.Type == corev1.SeccompProfileTypeUnconfined)
	b.add("appArmorProfile", appArmor != nil && appArmor.Type == corev1.AppArmorProfileTypeUnconfined)
	b.add("hostProcess", windows != nil && ptr.Deref(windows.HostProcess, false))
	allowed := []string{"", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"}
	b.add("seLinuxOptions", seLinux != nil && (seLinux.User != "" || seLinux.Role != "" || !slices.Contains(allowed, seLinux.Type)))
}

func isSafeSysctl(name string) bool {
	setting, ofIPv4 := strings.CutPrefix(name, "net.ipv4.")
	return name == "kernel.shm_rmid_forced" || ofIPv4 && slices.Contains([]string{
		"ip_local_port_range", "ip_local_reserved_ports", "ip_unprivileged_port_start", "ping_group_range", "tcp_fin_timeout",
		"tcp_keepalive_intvl", "tcp_keepalive_probes", "tcp_keepalive_time", "tcp_rmem", "tcp_syncookies", "tcp_wmem",
	}, setting)
}

func namesHost(c *corev1.Container) bool {
	names := func(get *corev1.HTTPGetAction, socket *corev1.TCPSocketAction) bool {
		return get != nil && get.Host != "" || socket != nil && socket.Host != ""
	}
	inProbe := func(p *corev1.Probe) bool { return p != nil && names(p.HTTPGet, p.TCPSocket) }
	inHook := func(h *corev1.LifecycleHandler) bool { return h != nil && names(h.HTTPGet, h.TCPSocket) }
	return inProbe(c.LivenessProbe) || inProbe(c.ReadinessProbe) || inProbe(c.StartupProbe) ||
		c.Lifecycle != nil && (inHook(c.Lifecycle.PostStart) || inHook(c.Lifecycle.PreStop))
}

func addsBeyond(c *corev1.Capabilities, allowed ...corev1.Capability) bool {
	return c != nil && slices.ContainsFunc(c.Add, func(added corev1.Capability) bool { return !slices.Contains(allowed, added) })
}

func (b breaches) restricted(pod *corev1.PodSpec) {
	for _, v := range pod.Volumes {
		other := v.VolumeSource
		other.ConfigMap, other.CSI, other.DownwardAPI, other.EmptyDir, other.Ephemeral = nil, nil, nil, nil, nil
		other.Image, other.PersistentVolumeClaim, other.Projected, other.Secret = nil, nil, nil, nil
		b.add("the type of volume "+v.Name, other != corev1.VolumeSource{})
	}
	shared := cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
	b.add("runAsNonRoot", !ptr.Deref(shared.RunAsNonRoot, true))
	b.add("runAsUser", ptr.Deref(shared.RunAsUser, 1) == 0)
	for _, c := range allContainers(pod) {
		s := c.SecurityContext
		b.add("runAsNonRoot", !ptr.Deref(cmp.Or(s.RunAsNonRoot, shared.RunAsNonRoot), false))
		b.add("runAsUser", ptr.Deref(s.RunAsUser, 1) == 0)
		if pod.OS != nil && pod.OS.Name == corev1.Windows {
			continue
		}
		b.add("allowPrivilegeEscalation", ptr.Deref(s.AllowPrivilegeEscalation, true))
		b.add("seccompProfile", s.SeccompProfile == nil && shared.SeccompProfile == nil)
		b.add("capabilities", s.Capabilities == nil || !slices.Contains(s.Capabilities.Drop, "ALL") || addsBeyond(s.Capabilities, "NET_BIND_SERVICE"))
	}
}
