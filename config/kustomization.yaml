# kubectl apply -k config
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - namespace.yaml
  - controller.yaml
images:
  # Name your own build of the Dockerfile here, or in an overlay.
  - name: runwitness
    newName: runwitness
