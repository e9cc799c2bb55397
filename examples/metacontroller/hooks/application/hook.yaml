apiVersion: apps/v1
kind: Deployment
metadata: {name: application-hook}
spec:
  selector:
    matchLabels: {app: application-hook}
  template:
    metadata:
      labels: {app: application-hook}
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
      volumes: [{name: hook, configMap: {name: application-hook}}]
---
apiVersion: v1
kind: Service
metadata: {name: application-hook}
spec:
  selector: {app: application-hook}
  ports: [{port: 80, targetPort: 8080}]
