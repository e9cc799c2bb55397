package builtin

import (
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

// containers checks all three lists of the Pod spec at p.
func (p place) containers(s *corev1.PodSpec, volumes map[string]*corev1.Volume) {
	p.at("containers").missing(len(s.Containers) == 0, "")
	names, hostPorts := sets.New[string](), sets.New[string]()
	each(p.at("containers"), s.Containers, func(p place, c *corev1.Container) {
		p.container(c, s, volumes)
		unique(p.at("name"), names, c.Name)
		p.hostPorts(c, hostPorts)
		p.hooks(c, s)
	})
	each(p.at("initContainers"), s.InitContainers, func(at place, c *corev1.Container) {
		at.container(c, s, volumes)
		unique(at.at("name"), names, c.Name)
		p.at("initContainers").item(0).hostPorts(c, sets.New[string]())
		if isSidecar(c) {
			at.hooks(c, s)
		} else {
			at.noHooks(c, "may not be set for init containers without restartPolicy=Always")
		}
	})
	targets := names.Clone()
	each(p.at("ephemeralContainers"), s.EphemeralContainers, func(p place, e *corev1.EphemeralContainer) {
		const detail = "cannot be set for an Ephemeral Container"
		c := (*corev1.Container)(&e.EphemeralContainerCommon)
		p.container(c, s, volumes)
		unique(p.at("name"), names, c.Name)
		p.at("targetContainerName").notFound(e.TargetContainerName != "" && !targets.Has(e.TargetContainerName), e.TargetContainerName)
		p.noHooks(c, detail)
		p.at("ports").forbidden(c.Ports != nil, detail)
		p.at("resources").forbidden(!reflect.ValueOf(c.Resources).IsZero(), detail)
		p.at("resizePolicy").forbidden(c.ResizePolicy != nil, detail)
		each(p.at("volumeMounts"), c.VolumeMounts, func(p place, m *corev1.VolumeMount) {
			p.at("subPath").forbidden(m.SubPath != "", detail)
			p.at("subPathExpr").forbidden(m.SubPathExpr != "", detail)
		})
	})
}

func (p place) container(c *corev1.Container, s *corev1.PodSpec, volumes map[string]*corev1.Volume) {
	p.at("name").required(dnsLabel, c.Name)
	p.needs("image", c.Image)
	oneOf(p.at("terminationMessagePolicy"), c.TerminationMessagePolicy, "File", "FallbackToLogsOnError")
	oneOf(p.at("imagePullPolicy"), c.ImagePullPolicy, "Always", "IfNotPresent", "Never")
	names := sets.New[string]()
	each(p.at("ports"), c.Ports, func(p place, port *corev1.ContainerPort) {
		if at := p.at("name"); port.Name != "" && at.passes(func() { at.is(validation.IsValidPortName, port.Name) }) {
			unique(at, names, port.Name)
		}
		if at := p.at("containerPort"); !at.missing(port.ContainerPort == 0, "") {
			at.portNumber(port.ContainerPort)
		}
		if port.HostPort != 0 {
			p.at("hostPort").portNumber(port.HostPort)
		}
		p.at("protocol").protocol(port.Protocol)
	})
	p.environment(c)
	p.mounts(c, volumes)
	p.devices(c, volumes)
	p.at("resources").requirements(&c.Resources, s, place.containerResource)
	p.at("resizePolicy").resizePolicy(c.ResizePolicy, s.RestartPolicy)
	if c.SecurityContext != nil {
		p.at("securityContext").containerSecurity(c.SecurityContext, s)
	}
}

func (p place) hostPorts(c *corev1.Container, taken sets.Set[string]) {
	for i, port := range c.Ports {
		if port.HostPort != 0 {
			unique(p.at("ports").item(i).at("hostPort"), taken, fmt.Sprintf("%s/%s/%d", port.Protocol, port.HostIP, port.HostPort))
		}
	}
}

func (p place) resizePolicy(list []corev1.ContainerResizePolicy, restart corev1.RestartPolicy) {
	seen := sets.New[corev1.ResourceName]()
	for i, policy := range list {
		unique(p.item(i), seen, policy.ResourceName)
		requiredOneOf(p, policy.ResourceName, "cpu", "memory")
		requiredOneOf(p, policy.RestartPolicy, "NotRequired", "RestartContainer")
		p.invalid(restart == corev1.RestartPolicyNever && policy.RestartPolicy != corev1.NotRequired, policy.RestartPolicy, "must be 'NotRequired' when `restartPolicy` is 'Never'")
	}
}

func (p place) mounts(c *corev1.Container, volumes map[string]*corev1.Volume) {
	p = p.at("volumeMounts")
	for i, m := range c.VolumeMounts {
		at := p.item(i)
		at.needs("name", m.Name)
		at.at("name").notFound(volumes[m.Name] == nil, m.Name)
		at.needs("mountPath", m.MountPath)
		at.at("mountPath").invalid(slices.ContainsFunc(c.VolumeMounts[:i], func(o corev1.VolumeMount) bool { return o.MountPath == m.MountPath }), m.MountPath, "must be unique")
		for _, d := range c.VolumeDevices {
			at.at("name").invalid(d.Name == m.Name, m.Name, "is in volumeDevices too")
			at.at("mountPath").invalid(d.DevicePath == m.MountPath, m.MountPath, "is in volumeDevices too")
		}
		p.at("subPath").optional(relativePath, m.SubPath)
		p.at("subPathExpr").optional(relativePath, m.SubPathExpr)
		at.at("subPathExpr").invalid(m.SubPath != "" && m.SubPathExpr != "", m.SubPathExpr, "subPathExpr and subPath are mutually exclusive")
		propagation := ptr.Deref(m.MountPropagation, corev1.MountPropagationNone)
		oneOf(p.at("mountPropagation"), propagation, "Bidirectional", "HostToContainer", "None")
		p.at("mountPropagation").forbidden(propagation == corev1.MountPropagationBidirectional && (c.SecurityContext == nil || !isTrue(c.SecurityContext.Privileged)),
			"Bidirectional needs a privileged container")
		if mode := m.RecursiveReadOnly; mode != nil && oneOf(p.at("recursiveReadOnly"), *mode, "Disabled", "Enabled", "IfPossible") {
			p.at("recursiveReadOnly").forbidden(*mode != corev1.RecursiveReadOnlyDisabled && (!m.ReadOnly || propagation != corev1.MountPropagationNone),
				"needs readOnly, and no mountPropagation")
		}
	}
}

func (p place) devices(c *corev1.Container, volumes map[string]*corev1.Volume) {
	for i, d := range c.VolumeDevices {
		name, path := p.at("volumeDevices").item(i).at("name"), p.at("volumeDevices").item(i).at("devicePath")
		name.missing(d.Name == "", "")
		if v := volumes[d.Name]; !name.notFound(v == nil, d.Name) {
			name.invalid(v.PersistentVolumeClaim == nil && v.Ephemeral == nil, d.Name, "must be a claim or an ephemeral volume")
		}
		path.required(noBacksteps, d.DevicePath)
		for _, other := range c.VolumeDevices[:i] {
			name.invalid(other.Name == d.Name && d.Name != "", d.Name, "must be unique")
			path.invalid(other.DevicePath == d.DevicePath, d.DevicePath, "must be unique")
		}
		for _, m := range c.VolumeMounts {
			name.invalid(m.Name == d.Name, d.Name, "is in volumeMounts too")
			path.invalid(m.MountPath == d.DevicePath, d.DevicePath, "is in volumeMounts too")
		}
	}
}
