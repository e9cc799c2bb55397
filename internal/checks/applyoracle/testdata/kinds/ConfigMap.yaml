additions:
  an injected CA: {data: {ca.crt: injected}}
object:
  apiVersion: v1
  kind: ConfigMap
  metadata: !use parts/metadata
  # A key may be in only one of the two maps.
  +data: !one
  - {}
  - {data: {a: !one [one, two, ""], b*: "true"}, binaryData*: {c: AAE=}}
  - {binaryData: {a: !one [AAE=, AAI=, ""]}, data*: {b: "1.0", c*: "null"}}
  +frozen~: !one [{}, {}, {immutable: false}, {immutable: true}]
