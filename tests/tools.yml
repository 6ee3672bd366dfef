# The real programs that the tests, the demo and the benchmarks run. `make tools` installs them in .tools.
channels: [conda-forge]
dependencies:
  - actionlint
  - argocd-cli=3.4.3
  - bubblewrap
  - cargo-deny
  - cosign=3.0.4
  - curl
  - etcd=3.4.16
  # For the descriptions of Google's APIs that it ships.
  - google-api-python-client=2.193.0
  - google-cloud-sdk=588.0.0
  # gcloud deploys a worker pool over gRPC.
  - grpcio
  - jq
  - kubernetes-client=1.34.3
  - kubernetes-helm=4.2.0
  - kubernetes-server=1.34.3
  - kustomize=5.8.1
  - openssl
  - opentofu=1.11.5
  - prometheus=2.34.0
  - redis-server
  - ruff
  - shellcheck
  - terraform-provider-google=7.33.0
  - valgrind
