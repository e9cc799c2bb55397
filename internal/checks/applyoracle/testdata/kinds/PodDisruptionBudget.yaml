object:
  apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: !use parts/metadata
  spec:
    +budget: !one [{minAvailable: !one [1, 0, 50%]}, {maxUnavailable: !one [1, 0, 50%]}, {}]
    +pods: !one [{selector: !use parts/selector}, {selector: {}}, {}]
    unhealthyPodEvictionPolicy*: !one [AlwaysAllow, IfHealthyBudget]
