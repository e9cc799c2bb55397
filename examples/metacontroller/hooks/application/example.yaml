apiVersion: example.com/v1
kind: Application
metadata:
  name: shop
spec:
  image: nginx
  replicas: 2
