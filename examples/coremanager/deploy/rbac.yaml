apiVersion: v1
kind: ServiceAccount
metadata:
  name: coremanager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coremanager
rules:
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # These two check who asks for metrics.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: coremanager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coremanager}
subjects:
  - {kind: ServiceAccount, name: coremanager, namespace: coremanager-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: coremanager-leader
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [coremanager], verbs: [get, watch, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: coremanager-leader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: coremanager-leader}
subjects:
  - {kind: ServiceAccount, name: coremanager, namespace: coremanager-system}
---
# Bind this to whoever scrapes the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coremanager-metrics-reader
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
