apiVersion: apps/v1
kind: Deployment
metadata: {name: database-hook}
spec:
  selector:
    matchLabels: {app: database-hook}
  template:
    metadata:
      labels: {app: database-hook}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: hook
          image: node:lts-alpine
          command: [node, /hook/hook.js]
          env: [{name: HOST, value: 0.0.0.0}]
          readinessProbe: {tcpSocket: {port: 8080}}
          volumeMounts: [{name: hook, mountPath: /hook}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes: [{name: hook, configMap: {name: database-hook}}]
---
apiVersion: v1
kind: Service
metadata: {name: database-hook}
spec:
  selector: {app: database-hook}
  ports: [{port: 80, targetPort: 8080}]
