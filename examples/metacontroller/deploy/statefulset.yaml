apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: metacontroller
  labels: &labels
    app.kubernetes.io/name: metacontroller
spec:
  serviceName: ""
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: metacontroller
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: metacontroller
          image: metacontroller
          args: [--leader-election]
          ports:
            - {name: probes, containerPort: 8081}
            - {name: metrics, containerPort: 9999}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          resources:
            # The caches hold every object of each kind that a controller names.
            requests: {cpu: 10m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
