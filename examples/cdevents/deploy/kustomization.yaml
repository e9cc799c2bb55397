apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cdevents-system
resources:
  - namespace.yaml
  - rbac.yaml
  - deployment.yaml
  - service.yaml
configMapGenerator:
  # Its name ends in a hash, so that an edit restarts the Pods.
  - name: cdevents-config
    files: [config.yaml]
images:
  # Build ../Dockerfile, and put the name under which you pushed it in newName.
  - name: cdevents-controller
    newName: cdevents-controller
    newTag: dev
