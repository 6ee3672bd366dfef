image:
  # A published chart names the published image. From a checkout, build the Dockerfile and name your own.
  repository: runwitness
  # Defaults to the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One replica leads. The others keep a warm cache, and take over within leaseDuration.
replicas: 2
leaseDuration: 15s

crds:
  # They are upgraded with the release, and kept on uninstall. Only one release may install them.
  install: true

# Watch only these namespaces. The release then has Roles there, and no ClusterRole at all.
watchNamespaces: []
# Handle only the objects that match, as one shard of several.
watchLabelSelector: ""

# Which namespaces may have which projects read. With no entry, nothing is read. For one team:
#   - {namespaces: [orders], projects: [demo-project]}
# An entry may also have serviceAccounts and impersonate, and * is a wildcard.
accessPolicy: []

# The regions to audit every five minutes, as PROJECT/REGION. Their metrics and alerts need no manifest.
audit: []

google:
  readsPerMinute: 1000
  # For example https://www.googleapis.com/auth/run.readonly.
  oauthScope: ""
  ignoreEvidenceFields: []
  workloadIdentity:
    # On GKE, the Google service account to act as.
    serviceAccount: ""
  federation:
    # Outside GKE: projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/PROVIDER.
    provider: ""
    # Optional: the Google service account to act as.
    serviceAccount: ""

signingKey:
  # A Secret in the release's namespace with a P-256 private key. The receipt of each success is then signed.
  secretName: ""
  # The key of that Secret which holds the PEM.
  key: key.pem

rbac:
  # ClusterRoles for people and pipelines: view, edit, profile-edit and pipeline.
  userRoles: true

log:
  level: info
  format: json

metrics:
  # Two series for each object. The drift and stall alerts need them.
  perObject: true
  serviceMonitor: false
  rules: false
  # The page that each alert's runbook_url leads to. A published chart names its own repository.
  runbookUrl: https://github.com/OWNER/runwitness/blob/main/docs/operating.md
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard: false
  # Labels for the ServiceMonitor and the PrometheusRule, for your Prometheus to select.
  labels: {}

podDisruptionBudget:
  enabled: true

networkPolicy:
  enabled: false
  # Who may scrape. Empty is any pod of the cluster.
  ingressFrom: []
  # The ports of the API server and of Google. DNS and the metadata server are always allowed.
  egressPorts: [443, 6443]

resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 256Mi

extraArgs: []
extraEnv: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
