apiVersion: runwitness.dev/v1alpha1
kind: MigrationJobIntent
metadata:
  name: migrate
spec:
  profileRef:
    name: staging
  environment: staging
  sourceRevision: 9fceb02d0ae598e95dc970b74767f19372d61af8
  image: us-central1-docker.pkg.dev/demo-project/apps/orders@sha256:4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945
  command: /app/migrate
  args: [up]
  env:
    SCHEMA: orders
  execution:
    tasks: 1
    parallelism: 1
    retries: 0
    timeout: 10m
  connectionSecret:
    id: orders-connection
    environmentVariable: DATABASE_URL
  database:
    id: orders
  serviceIdentity: migrator
  parity: Owned
---
# Google picks the execution's name, so the pipeline adds it with `runwitness bind`.
apiVersion: runwitness.dev/v1alpha1
kind: ExecutionObservation
metadata:
  name: migrate
spec:
  intentRef:
    name: migrate
  sourceRevision: 9fceb02d0ae598e95dc970b74767f19372d61af8
  pollInterval: 2s

  rules:
    reuse: Forbid
