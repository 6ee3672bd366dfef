# The profile, the intent and the observation. Flux reads their conditions by itself.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: orders-migration
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: orders}
  path: ./migration
  targetNamespace: orders
  interval: 10m
  retryInterval: 1m
  prune: true
  wait: true
  # Long enough for the pipeline to apply and bind, and for the migration to run.
  timeout: 45m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: orders
  namespace: flux-system
spec:
  # With one source for both, Flux also holds this until the migration is Ready at the same commit.
  dependsOn: [{name: orders-migration}]
  sourceRef: {kind: GitRepository, name: orders}
  path: ./app
  targetNamespace: orders
  interval: 10m
  prune: true
