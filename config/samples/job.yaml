apiVersion: runwitness.dev/v1alpha1
kind: MigrationJobIntent
metadata:
  name: billing
spec:
  sourceRevision: 9fceb02d0ae598e95dc970b74767f19372d61af8
  parity: Owned
  job:
    name: projects/demo-project/locations/us-central1/jobs/billing-migrate
    labels:
      team: billing
    template:
      template:
        maxRetries: 0
        serviceAccount: migrator@demo-project.iam.gserviceaccount.com
        containers:
          - name: app
            image: us-central1-docker.pkg.dev/demo-project/apps/billing@sha256:4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945
            command: [python, manage.py]
            args: [migrate]
            env:
              - name: DATABASE_URL
                valueSource:
                  secretKeyRef: {secret: billing-connection, version: latest}
        volumes:
          - name: cloudsql
            cloudSqlInstance:
              instances: ["demo-project:us-central1:billing"]
---
# Google picks the execution's name, so the pipeline adds it with `runwitness bind`.
apiVersion: runwitness.dev/v1alpha1
kind: ExecutionObservation
metadata:
  name: billing
spec:
  intentRef:
    name: billing
  sourceRevision: 9fceb02d0ae598e95dc970b74767f19372d61af8
  pollInterval: 2s

  rules:
    reuse: Forbid
