clusterScoped: true
additions:
  an injected CA: {webhooks: [{name: a.example.com, clientConfig: {caBundle: aW5qZWN0ZWQ=}}]}
object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: !use parts/metadata
  webhooks: !one
  - !first [{name: a.example.com, +rest: !use parts/webhook}, {name: b.example.com, +rest: !use parts/webhook}]
  - !some [{name: a.example.com, +rest: !use parts/webhook}]
