apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: metacontroller
resources:
  - controller.yaml
  - hook.yaml
configMapGenerator:
  - name: application-hook
    files: [hook.py]
