# A release in Cloud Build. Only the last step is new.
# _RUNWITNESS is your own build of the Dockerfile. The build's service account needs the roles of docs/security.md.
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
  - name: ${_RUNWITNESS}
    args: [prove, --project, "${PROJECT_ID}", --region, "${_REGION}", --image, "${_IMAGE}", --job, orders-migrate, --service, orders-staging]

substitutions:
  _REGION: us-central1
  _IMAGE: us-central1-docker.pkg.dev/${PROJECT_ID}/apps/orders:${COMMIT_SHA}
  _RUNWITNESS: us-central1-docker.pkg.dev/${PROJECT_ID}/tools/runwitness:0.3.0
options:
  dynamicSubstitutions: true
