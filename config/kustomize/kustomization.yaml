# List this folder under `components`, so that `images`, `namePrefix` and `nameSuffix` work on runwitness's kinds.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations:
  - fields.yaml
