apiVersion: samplecontroller.example.com/v1alpha1
kind: Foo
metadata:
  name: site
spec:
  deploymentName: site
  replicas: 2
