apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compositecontrollers.metacontroller.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, kept for compatibility with Metacontroller
spec:
  group: metacontroller.k8s.io
  scope: Cluster
  names: {kind: CompositeController, plural: compositecontrollers, shortNames: [cc, cctl]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            apiVersion: &string {type: string}
            kind: *string
            metadata: {type: object}
            spec:
              type: object
              required: [parentResource]
              properties:
                parentResource:
                  type: object
                  required: [apiVersion, resource]
                  properties:
                    apiVersion: *string
                    resource: *string
                    labelSelector:
                      type: object
                      properties:
                        matchLabels: {type: object, additionalProperties: *string}
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            required: [key, operator]
                            properties: {key: *string, operator: *string, values: {type: array, items: *string}}
                    ignoreStatusChanges: {type: boolean}
                    revisionHistory:
                      type: object
                      properties:
                        fieldPaths: {type: array, items: *string}
                childResources:
                  type: array
                  items:
                    type: object
                    required: [apiVersion, resource]
                    properties:
                      apiVersion: *string
                      resource: *string
                      updateStrategy:
                        type: object
                        properties:
                          method: *string
                          statusChecks:
                            type: object
                            properties:
                              conditions:
                                type: array
                                items:
                                  type: object
                                  required: [type]
                                  properties: {type: *string, status: *string, reason: *string}
                generateSelector: {type: boolean}
                resyncPeriodSeconds: {type: integer, format: int32}
                endpointConfigs:
                  type: array
                  items:
                    type: object
                    required: [host]
                    properties:
                      host: *string
                      caBundle: &caBundle
                        type: object
                        properties:
                          inline: *string
                          secretRef: &keyRef
                            type: object
                            required: [name, namespace]
                            properties: {name: *string, namespace: *string, key: *string}
                          configMapRef: *keyRef
                      clientTLS: &clientTLS
                        type: object
                        required: [secretRef]
                        properties:
                          secretRef: &ref
                            type: object
                            required: [name, namespace]
                            properties: {name: *string, namespace: *string}
                          certKey: *string
                          privateKeyKey: *string
                      authorization: &authorization
                        type: object
                        required: [secretRef]
                        properties: {secretRef: *keyRef, type: *string}
                      basicAuth: &basicAuth
                        type: object
                        required: [secretRef]
                        properties: {secretRef: *ref, usernameKey: *string, passwordKey: *string}
                hooks:
                  type: object
                  properties:
                    sync: &hook
                      type: object
                      properties:
                        version: *string
                        webhook:
                          type: object
                          properties:
                            url: *string
                            path: *string
                            service:
                              type: object
                              required: [name, namespace]
                              properties: {name: *string, namespace: *string, protocol: *string, port: {type: integer, format: int32}}
                            timeout: *string
                            responseUnMarshallMode: *string
                            etag:
                              type: object
                              properties:
                                enabled: {type: boolean}
                                cacheTimeoutSeconds: {type: integer, format: int32}
                                cacheCleanupSeconds: {type: integer, format: int32}
                            caBundle: *caBundle
                            clientTLS: *clientTLS
                            authorization: *authorization
                            basicAuth: *basicAuth
                    finalize: *hook
                    customize: *hook
                    # These two are never called.
                    preUpdateChild: *hook
                    postUpdateChild: *hook
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: *string
                      status: *string
                      reason: *string
                      message: *string
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: decoratorcontrollers.metacontroller.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, kept for compatibility with Metacontroller
spec:
  group: metacontroller.k8s.io
  scope: Cluster
  names: {kind: DecoratorController, plural: decoratorcontrollers, shortNames: [dec, decorators]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            apiVersion: &string {type: string}
            kind: *string
            metadata: {type: object}
            spec:
              type: object
              required: [resources]
              properties:
                resources:
                  type: array
                  items:
                    type: object
                    required: [apiVersion, resource]
                    properties:
                      apiVersion: *string
                      resource: *string
                      labelSelector:
                        type: object
                        properties:
                          matchLabels: {type: object, additionalProperties: *string}
                          matchExpressions: &expressions
                            type: array
                            items:
                              type: object
                              required: [key, operator]
                              properties: {key: *string, operator: *string, values: {type: array, items: *string}}
                      ignoreStatusChanges: {type: boolean}
                      annotationSelector:
                        type: object
                        properties:
                          matchAnnotations: {type: object, additionalProperties: *string}
                          matchExpressions: *expressions
                attachments:
                  type: array
                  items:
                    type: object
                    required: [apiVersion, resource]
                    properties:
                      apiVersion: *string
                      resource: *string
                      updateStrategy:
                        type: object
                        properties: {method: *string}
                resyncPeriodSeconds: {type: integer, format: int32}
                endpointConfigs:
                  type: array
                  items:
                    type: object
                    required: [host]
                    properties:
                      host: *string
                      caBundle: &caBundle
                        type: object
                        properties:
                          inline: *string
                          secretRef: &keyRef
                            type: object
                            required: [name, namespace]
                            properties: {name: *string, namespace: *string, key: *string}
                          configMapRef: *keyRef
                      clientTLS: &clientTLS
                        type: object
                        required: [secretRef]
                        properties:
                          secretRef: &ref
                            type: object
                            required: [name, namespace]
                            properties: {name: *string, namespace: *string}
                          certKey: *string
                          privateKeyKey: *string
                      authorization: &authorization
                        type: object
                        required: [secretRef]
                        properties: {secretRef: *keyRef, type: *string}
                      basicAuth: &basicAuth
                        type: object
                        required: [secretRef]
                        properties: {secretRef: *ref, usernameKey: *string, passwordKey: *string}
                hooks:
                  type: object
                  properties:
                    sync: &hook
                      type: object
                      properties:
                        version: *string
                        webhook:
                          type: object
                          properties:
                            url: *string
                            path: *string
                            service:
                              type: object
                              required: [name, namespace]
                              properties: {name: *string, namespace: *string, protocol: *string, port: {type: integer, format: int32}}
                            timeout: *string
                            responseUnMarshallMode: *string
                            etag:
                              type: object
                              properties:
                                enabled: {type: boolean}
                                cacheTimeoutSeconds: {type: integer, format: int32}
                                cacheCleanupSeconds: {type: integer, format: int32}
                            caBundle: *caBundle
                            clientTLS: *clientTLS
                            authorization: *authorization
                            basicAuth: *basicAuth
                    finalize: *hook
                    customize: *hook
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: *string
                      status: *string
                      reason: *string
                      message: *string
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controllerrevisions.metacontroller.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, kept for compatibility with Metacontroller
spec:
  group: metacontroller.k8s.io
  scope: Namespaced
  names: {kind: ControllerRevision, plural: controllerrevisions}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [parentPatch]
          properties:
            parentPatch: {type: object, x-kubernetes-preserve-unknown-fields: true}
            children:
              type: array
              items:
                type: object
                required: [apiGroup, kind, names]
                properties:
                  apiGroup: {type: string}
                  kind: {type: string}
                  names: {type: array, items: {type: string}}
