apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: coremanager-system
resources:
  - namespace.yaml
  - rbac.yaml
  # Leave out the rights of a controller that config.yaml leaves out.
  - rbac-node.yaml
  - rbac-replication.yaml
  - rbac-endpoints.yaml
  - rbac-serviceaccount.yaml
  - deployment.yaml
  - service.yaml
# Its name gets a hash, so a change restarts the Pods.
configMapGenerator:
  - name: coremanager-config
    files: [config.yaml]
images:
  # Build ../Dockerfile, and put the name under which you pushed it in newName.
  - name: coremanager
    newName: coremanager
    newTag: dev
