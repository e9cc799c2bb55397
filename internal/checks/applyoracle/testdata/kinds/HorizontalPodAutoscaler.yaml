object:
  apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: !use parts/metadata
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: !one [Deployment, StatefulSet], name: !one [a, b]}
    +range: !one [{maxReplicas: 2, minReplicas*: 1}, {maxReplicas: 10, minReplicas*: 5}]
    metrics*: !some
    - {type: Resource, resource: {name: cpu, target: !one [{type: Utilization, averageUtilization: 50}, {type: AverageValue, averageValue: 100m}]}}
    - !one
      - {type: Pods, pods: {metric: {name: rate}, target: {type: AverageValue, averageValue: "10"}}}
      - {type: External, external: {metric: {name: queue, selector*: !use parts/selector}, target: {type: Value, value: "5"}}}
    behavior*:
      scaleUp*: &rules
        stabilizationWindowSeconds*: !one [0, 60]
        selectPolicy*: !one [Min, Disabled]
        policies*: !first [{type: Pods, value: 1, periodSeconds: 60}, {type: Percent, value: 10, periodSeconds: 60}]
      scaleDown*: *rules
