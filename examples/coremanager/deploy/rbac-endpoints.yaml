apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coremanager-endpoints
rules:
  - {apiGroups: [""], resources: [services, pods, nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [endpoints], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch, create, patch, delete]}
  # Some clusters, such as OpenShift, demand this for an owner reference that blocks deletion.
  - {apiGroups: [""], resources: [services/finalizers], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: coremanager-endpoints
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coremanager-endpoints}
subjects:
  - {kind: ServiceAccount, name: coremanager, namespace: coremanager-system}
