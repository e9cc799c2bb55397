apiVersion: apps/v1
kind: Deployment
metadata:
  name: blog
  annotations: {example.com/summarize: "true"}
spec:
  selector:
    matchLabels: {app: blog}
  template:
    metadata:
      labels: {app: blog}
    spec:
      containers: [{name: web, image: nginx}]
