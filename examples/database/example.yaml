apiVersion: cloud.example.com/v1alpha1
kind: Database
metadata:
  name: shop
spec:
  sizeGB: 10
