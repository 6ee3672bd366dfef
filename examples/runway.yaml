# A synthetic stack that uses every foundation. Try: runwitness resolve runway.yaml --stage staging
version: 1
app: orders
vars:
  log_level: info
provider:
  project: demo-project
  region: us-central1
  enable_apis: true
  apis: [pubsub.googleapis.com]
  tags:
    demo-project/team: payments
  create_build_resources: true
  artifact_repository: apps
buckets:
  uploads:
    name: ${project}-${app}-${stage}-uploads
    storage_class: STANDARD
    versioning: true
    delete_after_days: 30
    labels: {cost-centre: 0420}
secrets:
  connection:
    name: ${app}-connection-${stage}
    adders: ["group:dba@example.com"]
  certificate:
    locations: []
service:
  image: us-central1-docker.pkg.dev/demo-project/apps/orders@sha256:4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945
  service_account: orders@${project}.iam.gserviceaccount.com
  cpu: 2
  memory: 1Gi
  env:
    LOG_LEVEL: ${vars.log_level}
    UPLOADS: ${buckets.uploads}
    API_VERSION: 1.10
    DEBUG_TOOLBAR: true
  secrets:
    DATABASE_URL: {secret: "${secrets.connection}"}
    certificate: {secret: "${secrets.certificate}", path: /etc/tls/client.pem}
  health_check:
    path: /healthz
    liveness: false
  volumes:
    uploads: {bucket: "${buckets.uploads}", mount_path: /mnt/uploads}
  identity:
    create: true
    display_name: Orders (${stage})
    roles:
      - {role: roles/pubsub.publisher, project: "${project}"}
      - {role: roles/bigquery.dataEditor, dataset: analytics}
  tags:
    demo-project/exposure: internal
  sidecars:
    proxy:
      image: us-central1-docker.pkg.dev/demo-project/apps/proxy@sha256:7d865e959b2466918c9863afca942d0fb89d7c9ac0c99bafc3749504ded97730
      args: [--port, 5432]
      volumes: {uploads: /uploads}
      health_check: {port: 5432}
  otel_collector:
    image: us-central1-docker.pkg.dev/demo-project/apps/collector@sha256:b5bb9d8014a0f9b1d61e21e796d78dccdf1352f23cd32812f4850b878ae4944c
stages:
  staging:
    vars:
      log_level: debug
    service:
      iap:
        members: ["group:developers@example.com"]
      bootstrap: {ingress: internal}
  production:
    service:
      public: true
      min_instances: 1
      env:
        DEBUG_TOOLBAR: null
      sidecars:
        proxy: null
