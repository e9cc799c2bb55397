apiVersion: apps/v1
kind: Deployment
metadata:
  name: cdevents-controller
  labels: &labels
    app.kubernetes.io/name: cdevents-controller
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: cdevents-controller
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: controller
          image: cdevents-controller
          args:
            - --config=/etc/cdevents/config.yaml
            - --leader-elect
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8443
            - --logging-format=json
          envFrom:
            # Its keys are the variables that config.yaml can name.
            - secretRef: {name: cdevents-sink, optional: true}
          volumeMounts:
            - {name: config, mountPath: /etc/cdevents, readOnly: true}
          ports:
            - {name: probes, containerPort: 8081}
            - {name: metrics, containerPort: 8443}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 20
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            # The request covers 10,000 Pods. The rest is for events that wait for the sink.
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
      volumes:
        - name: config
          configMap: {name: cdevents-config}
