apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coremanager-replication
rules:
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [replicationcontrollers/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  # Some clusters, such as OpenShift, demand this for an owner reference that blocks deletion.
  - {apiGroups: [""], resources: [replicationcontrollers/finalizers], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: coremanager-replication
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coremanager-replication}
subjects:
  - {kind: ServiceAccount, name: coremanager, namespace: coremanager-system}
