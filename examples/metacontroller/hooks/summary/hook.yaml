apiVersion: apps/v1
kind: Deployment
metadata: {name: summary-hook}
spec:
  selector:
    matchLabels: {app: summary-hook}
  template:
    metadata:
      labels: {app: summary-hook}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: hook
          image: python:3-alpine
          command: [python3, /hook/hook.py]
          env: [{name: HOST, value: 0.0.0.0}]
          readinessProbe: {tcpSocket: {port: 8080}}
          volumeMounts: [{name: hook, mountPath: /hook}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes: [{name: hook, configMap: {name: summary-hook}}]
---
apiVersion: v1
kind: Service
metadata: {name: summary-hook}
spec:
  selector: {app: summary-hook}
  ports: [{port: 80, targetPort: 8080}]
