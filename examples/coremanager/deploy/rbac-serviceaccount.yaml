apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coremanager-serviceaccount
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch, create]}
  # For serviceaccount/tokens alone. RBAC cannot narrow this to one type of Secret.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: coremanager-serviceaccount
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coremanager-serviceaccount}
subjects:
  - {kind: ServiceAccount, name: coremanager, namespace: coremanager-system}
