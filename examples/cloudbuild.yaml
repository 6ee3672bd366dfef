# A release in Cloud Build. Only the last step is new.
# _WHEEL is the path or the URL of the wheel that make dist builds.
# The build's service account needs the roles of docs/security.md.
steps:
  - name: gcr.io/cloud-builders/docker
    args: [build, --tag, "${_IMAGE}", .]
  - name: gcr.io/cloud-builders/docker
    args: [push, "${_IMAGE}"]
  - name: gcr.io/google.com/cloudsdktool/google-cloud-cli:slim
    entrypoint: gcloud
    args: [run, jobs, update, orders-migrate, --region, "${_REGION}", --image, "${_IMAGE}", --execute-now, --wait]
  - name: gcr.io/google.com/cloudsdktool/google-cloud-cli:slim
    entrypoint: gcloud
    args: [run, deploy, orders-staging, --region, "${_REGION}", --image, "${_IMAGE}"]
  # This step runs as root, so --receipt can write to /workspace.
  - name: gcr.io/google.com/cloudsdktool/google-cloud-cli:slim
    entrypoint: bash
    args: [-c, 'pip install --break-system-packages "$$0" && runwitness "$$@"', "${_WHEEL}", prove, --project, "${PROJECT_ID}", --region, "${_REGION}", --image, "${_IMAGE}", --job, orders-migrate, --service, orders-staging]

substitutions:
  _REGION: us-central1
  _IMAGE: us-central1-docker.pkg.dev/${PROJECT_ID}/apps/orders:${COMMIT_SHA}
  _WHEEL: ./runwitness-0.3.0-py3-none-manylinux_2_17_x86_64.manylinux2014_x86_64.whl
options:
  dynamicSubstitutions: true
  # A build that runs as a service account of your own does not start without a place for its logs.
  logging: CLOUD_LOGGING_ONLY
