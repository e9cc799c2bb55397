package builtin

import (
	"cmp"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

func (p place) id(value *int64) { within(p, value, 0, math.MaxInt32) }

func (p place) containerSecurity(c *corev1.SecurityContext, s *corev1.PodSpec) {
	p.at("runAsUser").id(c.RunAsUser)
	p.at("runAsGroup").id(c.RunAsGroup)
	oneOfIfSet(p.at("procMount"), c.ProcMount, "Default", "Unmasked")
	p.at("procMount").invalid(ptr.Deref(c.ProcMount, "") == corev1.UnmaskedProcMount && ptr.Deref(s.HostUsers, true), c.ProcMount, "`hostUsers` must be false to use `Unmasked`")
	p.invalid(!ptr.Deref(c.AllowPrivilegeEscalation, true) && (isTrue(c.Privileged) || c.Capabilities != nil && slices.Contains(c.Capabilities.Add, "CAP_SYS_ADMIN")),
		c, "`allowPrivilegeEscalation` cannot be false with `privileged` or CAP_SYS_ADMIN")
	p.profiles(c.SeccompProfile, c.AppArmorProfile, c.WindowsOptions)
}

var (
	sysctlNames = regexp.MustCompile(`^[a-z0-9]([-_a-z0-9]*[a-z0-9])?([./][a-z0-9]([-_a-z0-9]*[a-z0-9])?)*$`)
	ipcSysctls  = regexp.MustCompile(`^(kernel[./](shm|msg|sem$)|fs[./]mqueue[./])`)
)

func (p place) podSecurity(s *corev1.PodSpec) {
	c := s.SecurityContext
	p.at("fsGroup").id(c.FSGroup)
	p.at("runAsUser").id(c.RunAsUser)
	p.at("runAsGroup").id(c.RunAsGroup)
	each(p.at("supplementalGroups"), c.SupplementalGroups, place.id)
	p.at("shareProcessNamespace").invalid(isTrue(s.ShareProcessNamespace) && s.HostPID, true, "cannot be combined with hostPID")
	oneOfIfSet(p.at("fsGroupChangePolicy"), c.FSGroupChangePolicy, "Always", "OnRootMismatch")
	oneOfIfSet(p.at("supplementalGroupsPolicy"), c.SupplementalGroupsPolicy, "Merge", "Strict")
	oneOfIfSet(p.at("seLinuxChangePolicy"), c.SELinuxChangePolicy, "Recursive")
	p.profiles(c.SeccompProfile, c.AppArmorProfile, c.WindowsOptions)
	names := sets.New[string]()
	each(p.at("sysctls"), c.Sysctls, func(p place, sysctl *corev1.Sysctl) {
		p, name := p.at("name"), sysctl.Name
		if !p.missing(name == "", "") && !p.invalid(len(name) > 253 || !sysctlNames.MatchString(name), name, "is not the name of a sysctl") {
			unique(p, names, name)
		}
		p.invalid(s.HostNetwork && (strings.HasPrefix(name, "net.") || strings.HasPrefix(name, "net/")), name, "cannot be combined with hostNetwork")
		p.invalid(s.HostIPC && ipcSysctls.MatchString(name), name, "cannot be combined with hostIPC")
	})
}

var windowsUsers = regexp.MustCompile(`^(([^\\/:*?"<>|.[:cntrl:]][^\\/:*?"<>|[:cntrl:]]{0,14}|[[:alnum:]][[:alnum:].-]{0,254})\\)?[^"/\\:;|=,+*?<>@\[\][:cntrl:]]{1,104}$`)

func windowsUser(name string) []string {
	return unless(windowsUsers.MatchString(name) && strings.Trim(name[strings.LastIndex(name, `\`)+1:], ". ") != "", `must be USER or DOMAIN\USER`)
}

// profiles checks what the security contexts of Pods and containers have in common.
func (p place) profiles(seccomp *corev1.SeccompProfile, appArmor *corev1.AppArmorProfile, windows *corev1.WindowsSecurityContextOptions) {
	const onlyLocal = "can only be set when the type is Localhost"
	if seccomp != nil {
		requiredOneOf(p.at("seccompProfile", "type"), seccomp.Type, "Localhost", "RuntimeDefault", "Unconfined")
		if at, name := p.at("seccompProfile", "localhostProfile"), seccomp.LocalhostProfile; seccomp.Type != corev1.SeccompProfileTypeLocalhost {
			at.invalid(name != nil, name, onlyLocal)
		} else if !at.missing(name == nil, "") {
			at.is(relativePath, *name)
		}
	}
	if appArmor != nil && requiredOneOf(p.at("appArmorProfile", "type"), appArmor.Type, "Localhost", "RuntimeDefault", "Unconfined") {
		if at, name := p.at("appArmorProfile", "localhostProfile"), appArmor.LocalhostProfile; appArmor.Type != corev1.AppArmorProfileTypeLocalhost {
			at.invalid(name != nil, name, onlyLocal)
		} else {
			at.required(trimmed, ptr.Deref(name, ""))
		}
	}
	if windows != nil {
		p := p.at("windowsOptions")
		p.at("gmsaCredentialSpecName").ifSet(dnsName, windows.GMSACredentialSpecName)
		p.at("gmsaCredentialSpec").ifSet(func(s string) []string { return unless(s != "" && len(s) <= 64<<10, "must have 1 byte to 64 KiB") }, windows.GMSACredentialSpec)
		p.at("runAsUserName").ifSet(windowsUser, windows.RunAsUserName)
	}
}

// eachContainer visits the containers in all three lists of the Pod spec at p.
func (p place) eachContainer(s *corev1.PodSpec, visit func(place, *corev1.Container)) {
	each(p.at("initContainers"), s.InitContainers, visit)
	each(p.at("containers"), s.Containers, visit)
	each(p.at("ephemeralContainers"), s.EphemeralContainers, func(p place, c *corev1.EphemeralContainer) {
		visit(p, (*corev1.Container)(&c.EphemeralContainerCommon))
	})
}

// hostAccess checks what a Pod shares with its node.
func (p place) hostAccess(s *corev1.PodSpec) {
	if !ptr.Deref(s.HostUsers, true) {
		const detail = "when `hostUsers` is false"
		p.at("hostNetwork").forbidden(s.HostNetwork, detail)
		p.at("HostPID").forbidden(s.HostPID, detail)
		p.at("HostIPC").forbidden(s.HostIPC, detail)
		p.eachContainer(s, func(p place, c *corev1.Container) { p.at("volumeDevices").forbidden(len(c.VolumeDevices) > 0, detail) })
	}
	var ofPod *bool
	if options := s.SecurityContext.WindowsOptions; options != nil {
		ofPod = options.HostProcess
	}
	var onHost, isolated bool
	p.eachContainer(s, func(p place, c *corev1.Container) {
		own := ofPod
		if c.SecurityContext != nil && c.SecurityContext.WindowsOptions != nil {
			own = cmp.Or(c.SecurityContext.WindowsOptions.HostProcess, ofPod)
			p.at("securityContext", "windowsOptions", "hostProcess").invalid(ofPod != nil && *ofPod != *own, own, "must agree with that of the Pod")
		}
		onHost, isolated = onHost || isTrue(own), isolated || !isTrue(own)
	})
	p.invalid(onHost && isolated, "", "either all containers are host processes, or none")
	p.at("hostNetwork").invalid(onHost && !s.HostNetwork, false, "must be true for host processes")
}

// operatingSystem refuses the fields that belong to the other one.
func (p place) operatingSystem(s *corev1.PodSpec) {
	if !p.at("os").needs("name", string(s.OS.Name)) || !oneOf(p.at("os"), s.OS.Name, "linux", "windows") {
		return
	}
	foreign := []string{"windowsOptions"}
	if s.OS.Name == corev1.Windows {
		foreign = []string{
			"hostUsers", "hostPID", "hostIPC", "shareProcessNamespace", "appArmorProfile", "seLinuxOptions", "seLinuxChangePolicy", "seccompProfile",
			"fsGroup", "fsGroupChangePolicy", "sysctls", "runAsUser", "runAsGroup", "supplementalGroups", "supplementalGroupsPolicy",
			"capabilities", "readOnlyRootFilesystem", "privileged", "allowPrivilegeEscalation", "procMount",
		}
	}
	refuse := func(p place, fields any) {
		for f, value := range reflect.ValueOf(fields).Elem().Fields() {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			p.at(name).forbidden(!value.IsZero() && slices.Contains(foreign, name), "cannot be set for a "+string(s.OS.Name)+" pod")
		}
	}
	refuse(p, s)
	refuse(p.at("securityContext"), s.SecurityContext)
	p.eachContainer(s, func(p place, c *corev1.Container) {
		if c.SecurityContext != nil {
			refuse(p.at("securityContext"), c.SecurityContext)
		}
	})
}
