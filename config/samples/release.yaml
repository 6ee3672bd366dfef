apiVersion: runwitness.dev/v1alpha1
kind: Release
metadata: {name: orders}
spec:
  project: demo-project
  region: us-central1
  image: us-central1-docker.pkg.dev/demo-project/apps/orders@sha256:4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945
  migrations: [{name: orders-migrate}]
  services: [{name: orders-staging}]
