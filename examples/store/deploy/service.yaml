apiVersion: v1
kind: Service
metadata:
  name: store-controller-metrics
  labels:
    app.kubernetes.io/name: store-controller
spec:
  clusterIP: None
  # A replica that is not ready is the one whose metrics are wanted.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: store-controller
  ports:
    - {name: metrics, port: 8443, targetPort: metrics}
