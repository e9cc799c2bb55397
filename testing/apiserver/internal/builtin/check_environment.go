package builtin

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const severalSources = "may not have more than one field specified at a time"

func (p place) environment(c *corev1.Container) {
	each(p.at("env"), c.Env, func(p place, env *corev1.EnvVar) {
		p.at("name").required(validation.IsRelaxedEnvVarName, env.Name)
		if env.ValueFrom != nil {
			p.at("valueFrom").valueFrom(env.ValueFrom, env.Value)
		}
	})
	each(p.at("envFrom"), c.EnvFrom, func(at place, from *corev1.EnvFromSource) {
		at.at("prefix").optional(validation.IsRelaxedEnvVarName, from.Prefix)
		if from.ConfigMapRef != nil {
			at.at("configMapRef", "name").required(dnsNamePrefix, from.ConfigMapRef.Name)
		}
		if from.SecretRef != nil {
			at.at("secretRef", "name").required(dnsNamePrefix, from.SecretRef.Name)
		}
		sources := count(from.ConfigMapRef != nil, from.SecretRef != nil)
		p.at("envFrom").invalid(sources == 0, "", "must specify one of: `configMapRef` or `secretRef`")
		p.at("envFrom").invalid(sources > 1, "", severalSources)
	})
}

func (p place) valueFrom(s *corev1.EnvVarSource, value string) {
	if s.FieldRef != nil {
		p.at("fieldRef").fieldRef(s.FieldRef, "metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName",
			"spec.serviceAccountName", "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs")
	}
	if s.ResourceFieldRef != nil {
		p.at("resourceFieldRef").resourceFieldRef(s.ResourceFieldRef, false)
	}
	if ref := s.ConfigMapKeyRef; ref != nil {
		p.at("configMapKeyRef").keyRef(ref.Name, ref.Key)
	}
	if ref := s.SecretKeyRef; ref != nil {
		p.at("secretKeyRef").keyRef(ref.Name, ref.Key)
	}
	switch sources := count(s.FieldRef != nil, s.ResourceFieldRef != nil, s.ConfigMapKeyRef != nil, s.SecretKeyRef != nil); {
	case p.invalid(sources == 0, "", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`"):
	case p.invalid(value != "", "", "may not be specified when `value` is not empty"):
	case p.invalid(sources > 1, "", severalSources):
	}
}

func (p place) keyRef(name, key string) {
	p.at("name").is(dnsName, name)
	p.at("key").required(validation.IsConfigMapKey, key)
}

// downwardFields are those that the downward API knows, though no place allows all of them.
var downwardFields = []string{
	"metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.restartPolicy",
	"spec.serviceAccountName", "spec.schedulerName", "status.phase", "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs",
}

func (p place) fieldRef(ref *corev1.ObjectFieldSelector, allowed ...string) {
	path := ref.FieldPath
	if path == "spec.host" {
		path = "spec.nodeName"
	}
	name, rest, _ := strings.Cut(path, "['")
	key, subscripted := strings.CutSuffix(rest, "']")
	switch at := p.at("fieldPath"); {
	case at.missing(path == "", ""):
	case at.invalid(ref.APIVersion != "v1", path, "the apiVersion must be v1"):
	case subscripted && name == "metadata.labels":
		p.is(labelKey, key)
	case subscripted && name == "metadata.annotations":
		p.is(labelKey, strings.ToLower(key))
	case at.invalid(!slices.Contains(downwardFields, path), path, "field label not supported"):
	default:
		oneOf(at, path, allowed...)
	}
}

func (p place) resourceFieldRef(ref *corev1.ResourceFieldSelector, inVolume bool) {
	list, name, _ := strings.Cut(ref.Resource, ".")
	known := (list == "limits" || list == "requests") && isContainerResource(corev1.ResourceName(name))
	if (!inVolume || p.needs("containerName", ref.ContainerName)) && p.needs("resource", ref.Resource) && !known {
		oneOf(p.at("resource"), ref.Resource, "limits.cpu", "limits.ephemeral-storage", "limits.memory", "requests.cpu", "requests.ephemeral-storage", "requests.memory")
	}
	if !known || ref.Divisor.IsZero() {
		return
	}
	divisors := []string{"1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"}
	if name == "cpu" {
		divisors = []string{"1", "1m"}
	}
	p.at("divisor").invalid(!slices.Contains(divisors, ref.Divisor.String()), ref.Resource, "the divisor must be one of "+strings.Join(divisors, ", "))
}
