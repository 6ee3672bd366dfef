# Wave 1 starts only when all of wave 0 is Healthy: when the migration is proven.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
      annotations:
        source-revision: 9fceb02d0ae598e95dc970b74767f19372d61af8
    spec:
      containers:
        - name: orders
          image: us-central1-docker.pkg.dev/demo-project/apps/orders@sha256:4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945
