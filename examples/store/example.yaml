apiVersion: store.example.com/v1
kind: Store
metadata:
  name: db
spec:
  replicas: 3
  image: registry.example.com/store:1
  storage: 1Gi
  backup:
    schedule: "0 3 * * *"
