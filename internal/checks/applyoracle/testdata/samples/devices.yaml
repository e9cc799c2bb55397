- apiVersion: resource.k8s.io/v1
  kind: DeviceClass
  spec:
    selectors: &selectors [{cel: {expression: "true"}}]
    config: [{opaque: &opaque {driver: example.com, parameters: {a: null, b: 0}}}]
- apiVersion: resource.k8s.io/v1
  kind: ResourceClaim
  spec: &claim
    devices:
      requests:
      - {name: one, exactly: {deviceClassName: a, selectors: *selectors}}
      - {name: all, exactly: {deviceClassName: a, allocationMode: All}}
      - {name: any, firstAvailable: [{name: a, deviceClassName: a}, {name: b, deviceClassName: b, allocationMode: ExactCount}]}
      constraints: [{requests: [one], matchAttribute: example.com/a}]
      config: [{opaque: *opaque}]
- {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, spec: {spec: *claim}}
- apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  spec:
    driver: example.com
    pool: {name: a, generation: 0, resourceSliceCount: 1}
    nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}
    devices: [{name: a, attributes: {fast: {bool: false}, index: {int: 0}}, capacity: {memory: {value: 1Gi}}}]
