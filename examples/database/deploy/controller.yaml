apiVersion: v1
kind: Namespace
metadata:
  name: database-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: database-controller, namespace: database-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: database-controller, namespace: database-system}
spec:
  replicas: 1
  selector:
    matchLabels: {app: database-controller}
  template:
    metadata:
      labels: {app: database-controller}
    spec:
      serviceAccountName: database-controller
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes: [{name: cloud, emptyDir: {}}]
      containers:
        - name: controller
          image: database-controller:dev
          args: ["--health-probe-bind-address=:8081", --cloud-dir=/cloud]
          volumeMounts: [{name: cloud, mountPath: /cloud}]
          livenessProbe: {httpGet: {path: /healthz, port: 8081}}
          readinessProbe: {httpGet: {path: /readyz, port: 8081}}
          resources: {requests: {cpu: 10m, memory: 64Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
