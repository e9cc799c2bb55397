clusterScoped: true
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: !use parts/metadata
  roleRef: {kind: ClusterRole, name~: !one [a, b], apiGroup*: rbac.authorization.k8s.io}
  +subjects: !one [{subjects: !use parts/subjects}, {subjects: !use parts/subjects}, {}]
