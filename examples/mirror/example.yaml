apiVersion: v1
kind: ConfigMap
metadata: {namespace: default, name: trust}
data:
  ca.crt: a certificate
---
apiVersion: mirror.example.com/v1
kind: Mirror
metadata:
  name: trust
spec:
  source: {namespace: default, name: trust}
  namespaces:
    matchLabels: {example.com/trust: "true"}
