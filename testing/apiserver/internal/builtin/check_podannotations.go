package builtin

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// The annotations that came before the fields for security profiles.
const (
	appArmorPrefix   = "container.apparmor.security.beta.kubernetes.io/"
	seccompPrefix    = "container.seccomp.security.alpha.kubernetes.io/"
	seccompOfPod     = "seccomp.security.alpha.kubernetes.io/pod"
	localhostProfile = "localhost/"
)

// profileOf returns the type and the name of the profile that an annotation stands for, or no type.
func profileOf(annotation string) (typ string, name *string) {
	if local, ok := strings.CutPrefix(annotation, localhostProfile); ok {
		return "Localhost", &local
	}
	return map[string]string{"runtime/default": "RuntimeDefault", "docker/default": "RuntimeDefault", "unconfined": "Unconfined"}[annotation], nil
}

func (p place) podAnnotations(annotations map[string]string, s *corev1.PodSpec) {
	for key, value := range annotations {
		switch container, appArmor := strings.CutPrefix(key, appArmorPrefix); {
		case appArmor:
			typ, _ := profileOf(value)
			p.key(key).invalid(!hasContainer(s, container), container, "container not found")
			p.key(key).invalid(value != "" && typ == "", value, "is not an AppArmor profile")
		case key == seccompOfPod || strings.HasPrefix(key, seccompPrefix):
			typ, name := profileOf(value)
			p.at(key).invalid(typ == "", value, "is not a seccomp profile")
			p.at(key).ifSet(relativePath, name)
		case key == corev1.MirrorPodAnnotationKey:
			p.key(key).invalid(s.NodeName == "", value, "a mirror Pod needs spec.nodeName")
		case key == corev1.PodDeletionCost:
			cost, err := strconv.ParseInt(value, 10, 32)
			p.key(key).invalid(err != nil || cost >= 0 && strconv.FormatInt(cost, 10) != value, value, "must be a 32bit integer")
		}
	}
}

func (p place) fixedAnnotations(annotations, old map[string]string) {
	for _, side := range []map[string]string{annotations, old} {
		for key := range side {
			is, has := annotations[key]
			was, had := old[key]
			p.key(key).forbidden((has != had || is != was) && (strings.HasPrefix(key, appArmorPrefix) || key == corev1.MirrorPodAnnotationKey), "cannot be added, changed or removed")
		}
	}
}

// profilesMatch checks that the annotations agree with the fields of the Pod spec at p.
func (p place) profilesMatch(annotations map[string]string, s *corev1.PodSpec) {
	if len(annotations) == 0 {
		return
	}
	match := func(p place, key, typ string, name *string) {
		const detail = "must agree with the annotation"
		if annotation, ok := annotations[key]; ok && slices.Contains([]string{"Localhost", "RuntimeDefault", "Unconfined"}, typ) {
			if wantType, wantName := profileOf(annotation); !p.at("type").forbidden(typ != wantType, detail) {
				p.at("localhostProfile").forbidden(wantName != nil && !ptr.Equal(name, wantName), detail)
			}
		}
	}
	if profile := s.SecurityContext.SeccompProfile; profile != nil {
		match(p.at("securityContext", "seccompProfile"), seccompOfPod, string(profile.Type), profile.LocalhostProfile)
	}
	p.eachContainer(s, func(p place, c *corev1.Container) {
		own := ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
		if profile := own.SeccompProfile; profile != nil {
			match(p.at("securityContext", "seccompProfile"), seccompPrefix+c.Name, string(profile.Type), profile.LocalhostProfile)
		}
		if profile := cmp.Or(own.AppArmorProfile, s.SecurityContext.AppArmorProfile); profile != nil && !runsOn(s, corev1.Windows) {
			match(p.at("securityContext", "appArmorProfile"), appArmorPrefix+c.Name, string(profile.Type), profile.LocalhostProfile)
		}
	})
}
