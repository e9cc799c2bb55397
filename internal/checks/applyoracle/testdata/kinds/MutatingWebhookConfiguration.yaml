clusterScoped: true
additions:
  an injected CA: {webhooks: [{name: a.example.com, clientConfig: {caBundle: aW5qZWN0ZWQ=}}]}
object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata: !use parts/metadata
  webhooks: !first
  - {name: a.example.com, +rest: !use parts/webhook, reinvocationPolicy*: !one [IfNeeded, Never]}
  - {name: b.example.com, +rest: !use parts/webhook}
