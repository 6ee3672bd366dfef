#!/usr/bin/env bash
# Installs the programs of tests/tools.yml in .tools.
set -euo pipefail
cd "$(dirname "$0")/.."

for installer in micromamba mamba conda; do
  command -v "$installer" >/dev/null || continue
  rm -rf .tools
  "$installer" env create --yes --quiet --prefix "$PWD/.tools" --file tests/tools.yml
  exec touch .tools/installed
done
cat >&2 <<'MESSAGE'
The tests need the programs in tests/tools.yml, and there is no micromamba, mamba or conda to install them.
Install one of those. Or put the programs on PATH (etcd and kube-apiserver may be in KUBEBUILDER_ASSETS),
set GOOGLE_PROVIDER_DIR to the folder of the Google provider's binary, and add TOOLS=own to the make command.
MESSAGE
exit 1
