apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: store-system
resources:
  - crd.yaml
  - namespace.yaml
  - rbac.yaml
  - deployment.yaml
  - service.yaml
images:
  # Build ../Dockerfile, and put the name under which you pushed it in newName.
  - name: store-controller
    newName: store-controller
    newTag: dev
