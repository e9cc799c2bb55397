apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata:
  name: summary
spec:
  resources:
    - apiVersion: apps/v1
      resource: deployments
      ignoreStatusChanges: true
      annotationSelector:
        matchAnnotations: {example.com/summarize: "true"}
  attachments:
    - {apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}
  hooks:
    sync:
      webhook: {url: "http://summary-hook.metacontroller/sync"}
    finalize:
      webhook: {url: "http://summary-hook.metacontroller/finalize"}
