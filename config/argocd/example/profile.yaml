apiVersion: runwitness.dev/v1alpha1
kind: BindingProfile
metadata:
  name: staging
spec:
  environment: staging
  project: demo-project
  projectNumber: "123456789012"
  region: us-central1
  jobs:
    migrate: orders-migrate
  cloudSqlInstanceConnectionName: demo-project:us-central1:orders
  network:
    network: projects/demo-project/global/networks/private
    subnetwork: projects/demo-project/regions/us-central1/subnetworks/private
    egress: PRIVATE_RANGES_ONLY
  serviceAccounts:
    migrator: migrator@demo-project.iam.gserviceaccount.com
  secrets:
    orders-connection:
      secretId: orders-connection-staging
      versionMode: latest
