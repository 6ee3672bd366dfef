apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: orders
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/orders.git
    targetRevision: main
    path: .
  destination:
    server: https://kubernetes.default.svc
    namespace: orders
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    # Argo CD does not sync a commit again once it has failed. With retries, binding a new execution completes
    # the release, and with refresh a later commit or a revert takes its place.
    retry:
      limit: 100
      refresh: true
      backoff: {duration: 5s, factor: 2, maxDuration: 1m}
