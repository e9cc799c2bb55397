apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coremanager-node
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
  # Only those in kube-node-lease are read, but kustomize would move a Role out of there.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: coremanager-node
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coremanager-node}
subjects:
  - {kind: ServiceAccount, name: coremanager, namespace: coremanager-system}
