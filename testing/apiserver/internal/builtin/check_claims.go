package builtin

import (
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/utils/ptr"
)

func (p place) claimSpec(s *corev1.PersistentVolumeClaimSpec) {
	p.claimRequest(s)
	if s.DataSource != nil {
		p.at("dataSource", "apiGroup").optional(dnsName, ptr.Deref(s.DataSource.APIGroup, ""))
	}
	if s.DataSourceRef != nil {
		p.at("dataSourceRef", "apiGroup").optional(dnsName, ptr.Deref(s.DataSourceRef.APIGroup, ""))
	}
}

// claimRequest checks all but the groups of the data sources, which are not looked at again once one is stored.
func (p place) claimRequest(s *corev1.PersistentVolumeClaimSpec) {
	modes, exclusive, others := p.at("accessModes"), false, false
	modes.missing(len(s.AccessModes) == 0, "at least 1 access mode is required")
	for _, mode := range s.AccessModes {
		if oneOf(modes, mode, "ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod") {
			exclusive, others = exclusive || mode == corev1.ReadWriteOncePod, others || mode != corev1.ReadWriteOncePod
		}
	}
	modes.forbidden(exclusive && others, "may not use ReadWriteOncePod with other access modes")
	p.at("selector").selector(s.Selector)
	if size, ok := s.Resources.Requests[corev1.ResourceStorage]; !p.at("resources").key("storage").missing(!ok, "") {
		p.at("resources").key("storage").invalid(size.Sign() <= 0, &size, "must be greater than zero")
	}
	p.at("storageClassName").optional(dnsName, ptr.Deref(s.StorageClassName, ""))
	p.at("volumeAttributesClassName").optional(dnsName, ptr.Deref(s.VolumeAttributesClassName, ""))
	oneOfIfSet(p.at("volumeMode"), s.VolumeMode, "Block", "Filesystem")
	if s.DataSource != nil {
		p.at("dataSource").dataSource(s.DataSource)
	}
	if ref := s.DataSourceRef; ref != nil {
		namespace := ptr.Deref(ref.Namespace, "")
		p.at("dataSourceRef").dataSource(localSource(ref))
		p.at("dataSourceRef", "namespace").optional(dnsLabel, namespace)
		p.invalid(s.DataSource != nil && (namespace != "" || !same(s.DataSource, localSource(ref))), "dataSource", "must match dataSourceRef")
	}
}

func (p place) dataSource(s *corev1.TypedLocalObjectReference) {
	group := ptr.Deref(s.APIGroup, "")
	p.needs("name", s.Name)
	p.needs("kind", s.Kind)
	p.invalid(group == "" && s.Kind != "PersistentVolumeClaim", s.Kind, "must be 'PersistentVolumeClaim' in the core group")
}

func (p place) claim(c, old *corev1.PersistentVolumeClaim) {
	spec := p.at("spec")
	if old != nil && old.Spec.DataSourceRef != nil && old.Spec.DataSourceRef.APIGroup != nil {
		spec.claimRequest(&c.Spec)
	} else {
		spec.claimSpec(&c.Spec)
	}
	if old == nil {
		return
	}
	rest, was := c.Spec.DeepCopy(), &old.Spec
	if was.VolumeName == "" {
		rest.VolumeName = ""
	}
	// A claim can get a class once, which must be that of the older annotation if it has one.
	annotated, hadAnnotation := old.Annotations[corev1.BetaStorageClassAnnotation]
	annotation, hasAnnotation := c.Annotations[corev1.BetaStorageClassAnnotation]
	adopts := was.StorageClassName == nil && rest.StorageClassName != nil && (!hadAnnotation || *rest.StorageClassName == annotated)
	if adopts {
		rest.StorageClassName = nil
	}
	p.at("metadata", "annotations", corev1.BetaStorageClassAnnotation).invalid(annotation != annotated && (!adopts || hasAnnotation), annotation, apivalidation.FieldImmutableErrorMsg)
	size, oldSize := c.Spec.Resources.Requests.Storage(), was.Resources.Requests.Storage()
	if old.Status.Phase == corev1.ClaimBound {
		rest.VolumeAttributesClassName = was.VolumeAttributesClassName
		if rest.Resources.Requests != nil {
			rest.Resources.Requests[corev1.ResourceStorage] = *oldSize
		}
	}
	spec.forbidden(!same(rest, was), "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims")
	spec.at("resources", "requests", "storage").forbidden(size.Cmp(*oldSize) < 0 && size.Cmp(*old.Status.Capacity.Storage()) <= 0, "field can not be less than status.capacity")
	p.at("volumeMode").immutable(c.Spec.VolumeMode, was.VolumeMode)
	class := c.Spec.VolumeAttributesClassName
	spec.at("volumeAttributesClassName").forbidden(old.Status.CurrentVolumeAttributesClassName != nil && ptr.Deref(class, "") == "" && !ptr.Equal(class, was.VolumeAttributesClassName),
		"cannot be removed once it is in effect")
}

func (p place) claimStatus(s *corev1.PersistentVolumeClaimStatus) {
	named := func(p place, name corev1.ResourceName) bool {
		return p.passes(func() { p.is(labelKey, string(name)) }) && (isExtended(name) || oneOf(p, name, corev1.ResourceStorage))
	}
	for name, size := range s.Capacity {
		p.at("capacity").key(string(name)).invalid(size.Sign() < 0, &size, apivalidation.IsNegativeErrorMsg)
	}
	for name, size := range s.AllocatedResources {
		if named(p.at("allocatedResources"), name) {
			p.at("allocatedResources").key(string(name)).invalid(size.Sign() < 0, &size, apivalidation.IsNegativeErrorMsg)
		}
	}
	for name, status := range s.AllocatedResourceStatuses {
		named(p.at("allocatedResourceStatuses"), name)
		oneOf(p.at("allocatedResourceStatuses"), status, "ControllerResizeInProgress", "ControllerResizeInfeasible", "NodeResizeInProgress", "NodeResizeInfeasible", "NodeResizePending")
	}
}
