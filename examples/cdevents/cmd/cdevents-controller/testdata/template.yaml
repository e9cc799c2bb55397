# The Pod template of a typical service in a mesh, for the benchmark.
metadata:
  labels:
    app.kubernetes.io/component: backend
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/part-of: storefront
    app.kubernetes.io/version: 2.41.7
    helm.sh/chart: service-4.12.0
    team: checkout
  annotations:
    checksum/config: 6f1ed002ab5595859014ebf0951522d96f1ed002ab5595859014ebf0951522d9
    kubectl.kubernetes.io/default-container: app
    prometheus.io/port: "9090"
    prometheus.io/scrape: "true"
    mesh.example.com/status: '{"initContainers":["network"],"containers":["proxy"],"volumes":["certs","scratch"],"revision":"stable"}'
spec:
  serviceAccountName: storefront
  securityContext: {runAsNonRoot: true, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
  tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {team: checkout}}}
  initContainers:
    - name: network
      image: registry.example.com/mesh/proxy:1.27.3
      args: [iptables, -p, "15001", -z, "15006", -u, "1337", -m, REDIRECT, -i, "*", -b, "*"]
      resources: &small {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 256Mi}}
      securityContext: &locked {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
  containers:
    - name: app
      image: registry.example.com/storefront/checkout:2.41.7
      args: [serve, --config=/etc/app/config.yaml, --log-format=json]
      ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
      env: &env
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: database, key: password}}}
        - {name: DATABASE_URL, value: "postgres://checkout@database.storefront.svc:5432/checkout?sslmode=verify-full"}
        - {name: CACHE_ADDRESS, value: "cache.storefront.svc:6379"}
        - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://traces.observability.svc:4317"}
        - {name: OTEL_RESOURCE_ATTRIBUTES, value: "deployment.environment=production,service.namespace=storefront"}
        - {name: LOG_LEVEL, value: info}
        - {name: FEATURES, value: "gift-cards,saved-baskets,one-click"}
      resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 1Gi}}
      livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 20}
      readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5}
      securityContext: *locked
      volumeMounts:
        - {name: config, mountPath: /etc/app, readOnly: true}
        - {name: scratch, mountPath: /tmp}
        - &token {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
    - name: proxy
      image: registry.example.com/mesh/proxy:1.27.3
      args: [proxy, sidecar, --log-level=warning]
      env: *env
      resources: *small
      readinessProbe: {httpGet: {path: /healthz/ready, port: 15021}}
      securityContext: *locked
      volumeMounts: [{name: certs, mountPath: /etc/certs, readOnly: true}, *token]
  volumes:
    - {name: config, configMap: {name: checkout}}
    - {name: certs, secret: {secretName: mesh-certs}}
    - {name: scratch, emptyDir: {}}
    - name: token
      projected:
        sources:
          - serviceAccountToken: {path: token, expirationSeconds: 3607}
          - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
          - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
