# Synthetic: a Job as its owner keeps it, for gcloud run jobs replace.
apiVersion: run.googleapis.com/v1
kind: Job
metadata:
  name: billing-migrate
spec:
  template:
    spec:
      template:
        spec:
          maxRetries: 0
          containers:
            - image: us-central1-docker.pkg.dev/demo-project/apps/billing:v1
              command: [python, manage.py, migrate]
