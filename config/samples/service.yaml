# No request for this revision is planned until the observation is Ready for the same sourceRevision.
apiVersion: runwitness.dev/v1alpha1
kind: ServiceIntent
metadata:
  name: orders-staging
spec:
  app: orders
  stage: staging
  project: demo-project
  region: us-central1
  sourceRevision: 9fceb02d0ae598e95dc970b74767f19372d61af8
  service:
    image: us-central1-docker.pkg.dev/demo-project/apps/orders@sha256:4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945
    serviceAccount: orders@demo-project.iam.gserviceaccount.com
    env:
      SCHEMA: orders
    healthCheck:
      path: /healthz
  requires:
    - observationRef:
        name: migrate
