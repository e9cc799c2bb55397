# The rules match no kind that exists, so the server never calls these.
admissionReviewVersions: !first [v1, v1beta1]
sideEffects: !one [None, NoneOnDryRun]
clientConfig: !one
- service: {namespace: default, name: hook, path*: /admit, port*: !one [443, 8443]}
- url: https://127.0.0.1/admit
rules*: !some [{apiGroups: [absent.example.com], apiVersions: [v1], resources: [things], operations: !first [CREATE, UPDATE], scope*: Namespaced}]
failurePolicy*: !one [Ignore, Fail]
matchPolicy*: Exact
timeoutSeconds*: !one [5, 10]
namespaceSelector*: !use parts/selector
objectSelector*: !use parts/selector
