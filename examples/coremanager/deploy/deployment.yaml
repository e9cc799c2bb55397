apiVersion: apps/v1
kind: Deployment
metadata:
  name: coremanager
  labels: &labels
    app.kubernetes.io/name: coremanager
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: coremanager
      terminationGracePeriodSeconds: 30
      priorityClassName: system-cluster-critical
      # These two keep the replicas apart from the Nodes whose failure they are to notice.
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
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
          image: coremanager
          args:
            - --config=/etc/coremanager/config/config.yaml
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8443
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
            requests: {cpu: 100m, memory: 128Mi}
            # The caches hold every Pod, Node and Service of the cluster.
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: config, mountPath: /etc/coremanager/config, readOnly: true}
            - {name: key, mountPath: /etc/coremanager/key, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
      volumes:
        - name: config
          configMap: {name: coremanager-config}
        - name: key
          secret: {secretName: coremanager-key, optional: true}
