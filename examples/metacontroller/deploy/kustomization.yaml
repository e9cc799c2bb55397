apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: metacontroller
resources:
  - crds.yaml
  - rbac.yaml
  - statefulset.yaml
images:
  # Build ../Dockerfile, and put the name under which you pushed it in newName.
  - name: metacontroller
    newName: metacontroller
    newTag: dev
