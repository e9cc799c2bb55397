apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: database-controller}
rules:
  - {apiGroups: [cloud.example.com], resources: [databases], verbs: [get, list, watch, patch]}
  - {apiGroups: [cloud.example.com], resources: [databases/status], verbs: [patch]}
  - {apiGroups: [cloud.example.com], resources: [databases/finalizers], verbs: [update]} # for OpenShift
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: database-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: database-controller}
subjects: [{kind: ServiceAccount, name: database-controller, namespace: database-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: leader, namespace: database-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, watch, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: leader, namespace: database-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader}
subjects: [{kind: ServiceAccount, name: database-controller, namespace: database-system}]
