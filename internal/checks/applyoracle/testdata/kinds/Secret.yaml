additions:
  an injected CA: {data: {ca.crt: aW5qZWN0ZWQ=}}
object:
  apiVersion: v1
  kind: Secret
  metadata: !use parts/metadata
  +type~: !one [{}, {type: Opaque}, {type: example.com/token}]
  data*: {a: !one [b25l, dHdv, ""], b*: dGhyZWU=}
  stringData*: {a*: !one [one, four], c: !one [five, ""]}
  +frozen~: !one [{}, {}, {immutable: false}, {immutable: true}]
