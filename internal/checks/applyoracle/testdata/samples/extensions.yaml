# The rules match no kind that exists, so the server never calls a webhook.
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  webhooks: &webhooks
  - name: a.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: hook}}
    matchConditions: [{name: a, expression: "true"}]
    rules: &rules [{apiGroups: [absent.example.com], apiVersions: [v1], resources: [things], operations: [CREATE]}]
- {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, webhooks: *webhooks}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  spec:
    paramKind: {apiVersion: v1, kind: ConfigMap}
    matchConstraints: &match {resourceRules: *rules, excludeResourceRules: *rules}
    variables: [{name: a, expression: "true"}]
    validations: [{expression: "true"}]
    auditAnnotations: [{key: a, valueExpression: "'a'"}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  spec: {policyName: absent, validationActions: [Warn], matchResources: *match, paramRef: {selector: {}, parameterNotFoundAction: Allow}}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: samples.samples.example.com}
  spec:
    group: samples.example.com
    names: {kind: Sample, plural: samples, shortNames: [sa1]}
    scope: Namespaced
    versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}]
      schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer, default: 0, minimum: 0}}}}}}
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata: {name: v1.local.example.com}
  spec: {group: local.example.com, version: v1, groupPriorityMinimum: 1000, versionPriority: 10}
