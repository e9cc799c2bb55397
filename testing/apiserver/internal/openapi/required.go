package openapi

import "strings"

// isRequired reports whether a struct requires a field. One without omitempty is
// required, unless a marker says otherwise. The cases are the markers that do so
// in Kubernetes 1.34, and a test compares them with the real server's.
func isRequired(model, field string, omitEmpty bool) bool {
	model = strings.TrimPrefix(model, "io.k8s.apiextensions-apiserver.pkg.apis.")
	switch strings.TrimPrefix(model, "io.k8s.api.") + "." + field {
	case
		"apiextensions.v1.CustomResourceDefinitionStatus.acceptedNames",
		"apiextensions.v1.CustomResourceDefinitionStatus.conditions",
		"apiextensions.v1.CustomResourceDefinitionStatus.storedVersions",
		"apps.v1.ControllerRevision.data",
		"apps.v1.StatefulSetOrdinals.start",
		"apps.v1.StatefulSetSpec.serviceName",
		"apps.v1.StatefulSetStatus.availableReplicas",
		"authentication.v1.TokenRequestSpec.boundObjectRef",
		"authentication.v1.TokenRequestSpec.expirationSeconds",
		"autoscaling.v2.HorizontalPodAutoscalerStatus.currentMetrics",
		"core.v1.AzureFilePersistentVolumeSource.secretNamespace",
		"core.v1.ContainerImage.names",
		"core.v1.Event.reportingComponent",
		"core.v1.Event.reportingInstance",
		"core.v1.GRPCAction.service",
		"core.v1.NodeRuntimeHandler.name",
		"core.v1.ProjectedVolumeSource.sources",
		"core.v1.TypedLocalObjectReference.apiGroup",
		"core.v1.TypedObjectReference.apiGroup",
		"discovery.v1.EndpointSlice.ports",
		"events.v1.Event.metadata",
		"flowcontrol.v1.FlowSchemaSpec.matchingPrecedence",
		"flowcontrol.v1.LimitedPriorityLevelConfiguration.nominalConcurrencyShares",
		"flowcontrol.v1.QueuingConfiguration.handSize",
		"flowcontrol.v1.QueuingConfiguration.queueLengthLimit",
		"flowcontrol.v1.QueuingConfiguration.queues",
		"flowcontrol.v1.ResourcePolicyRule.namespaces",
		"networking.v1.IngressClassParametersReference.scope",
		"networking.v1.NetworkPolicySpec.podSelector",
		"rbac.v1.ClusterRole.rules",
		"rbac.v1.Role.rules",
		"resource.v1.AllocatedDeviceStatus.conditions",
		"resource.v1.CapacityRequestPolicy.default",
		"resource.v1.DeviceClaim.requests",
		"resource.v1.ResourceClaimSpec.devices",
		"storage.v1.CSINodeDriver.topologyKeys":
		return false
	case
		"core.v1.ContainerRestartRule.action",
		"core.v1.ContainerRestartRuleOnExitCodes.operator",
		"core.v1.PodCertificateProjection.keyType",
		"core.v1.PodCertificateProjection.signerName",
		"networking.v1.IPAddressSpec.parentRef",
		"networking.v1.ParentReference.name",
		"networking.v1.ParentReference.resource",
		"resource.v1.CapacityRequestPolicyRange.min",
		"resource.v1.CounterSet.counters",
		"resource.v1.DeviceCounterConsumption.counters":
		return true
	}
	return !omitEmpty
}
