object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: !use parts/metadata
  roleRef: {kind~: !one [Role, ClusterRole], name~: !one [a, b], apiGroup*: rbac.authorization.k8s.io}
  +subjects: !one [{subjects: !use parts/subjects}, {subjects: !use parts/subjects}, {}]
