additions:
  a certificate: {spec: {tls: [{secretName: issued}]}}
object:
  apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: !use parts/metadata
  spec:
    ingressClassName*: !one [a, b]
    +routes: !one
    - defaultBackend: &backend !one
      - service: {name: !one [a, b], port: !one [{number: 80}, {name: http}]}
      - resource: {apiGroup: example.com, kind: Bucket, name: !one [a, b]}
      rules*: []
    - defaultBackend*: *backend
      rules: !first
      - {host*: a.example.com, http: {paths: [{path: /, pathType: !one [Prefix, Exact], backend: *backend}]}}
      - {host: b.example.com}
    tls*: !some [{hosts: !some [a.example.com], secretName: tls}]
