clusterScoped: true
additions:
  the aggregated rules: {rules: [{apiGroups: [""], resources: [events], verbs: [get]}]}
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: !use parts/metadata
  +rules: !one
  - rules: !use parts/rules
  - rules: [{nonResourceURLs: [/metrics], verbs: [get]}]
  - aggregationRule: {clusterRoleSelectors: !first [{matchLabels: {aggregate: a}}, {matchLabels: {aggregate: b}}]}
  - {}
