apiVersion: runwitness.dev/v1alpha1
kind: MigrationJobIntent
metadata:
  name: migrate
spec:
  sourceRevision: 9fceb02d0ae598e95dc970b74767f19372d61af8
  parity: Owned
  job:
    name: projects/demo-project/locations/us-central1/jobs/orders-migrate
    labels:
      team: orders
    template:
      template:
        maxRetries: 0
        serviceAccount: migrator@demo-project.iam.gserviceaccount.com
        containers:
          - name: app
            image: us-central1-docker.pkg.dev/demo-project/apps/orders@sha256:4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945
            command: [python, manage.py]
            args: [migrate]
            env:
              - name: DATABASE_URL
                valueSource:
                  secretKeyRef: {secret: orders-connection, version: latest}
        volumes:
          - name: cloudsql
            cloudSqlInstance:
              instances: ["demo-project:us-central1:orders"]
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
