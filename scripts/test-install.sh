#!/usr/bin/env bash
# Checks the ways that runwitness is shipped: the wheel, the release archive, cargo install, and the crates.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD archive=$PWD/$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Far from the checkout, the binary must render the example and know its CRDs.
works() {
  cp -R "$checkout/tests/fixtures/example" "$work/example"
  (cd "$work" && "$1" render -f example/manifests.yaml --out rendered --trusted-root . && diff -r rendered example/bundle)
  "$1" crds MigrationJobIntent | diff - <(tail -n +2 "$checkout/crds/migrationjobintents.yaml")
  rm -r "$work"/{example,rendered}
}

(cd "$(dirname "$archive")" && sha256sum --check "$archive.sha256")
tar -xzf "$archive" -C "$work"
works "$work"/runwitness-*/runwitness
newest_glibc=$(grep -aoE 'GLIBC_[0-9.]+' "$work"/runwitness-*/runwitness | sort --version-sort | tail -n 1)
if [[ $(printf '%s\n' "$newest_glibc" GLIBC_2.17 | sort --version-sort | tail -n 1) != GLIBC_2.17 ]]; then
  echo "the archive's binary needs $newest_glibc" >&2
  exit 1
fi

python3 -m venv "$work/empty"
"$work/empty/bin/pip" install --quiet --no-index "$(dirname "$archive")"/*.whl
works "$work/empty/bin/runwitness"

# Sharing the target folder saves building the dependencies again.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}
cargo install --locked --git "file://$checkout" --root "$work/installed" runwitness
works "$work/installed/bin/runwitness"

# Each installed binary proves a release in the playground. It goes by a host name, so that it has to look one up.
"$CARGO_TARGET_DIR/debug/testbed" demo --keep >"$work/demo.log" &
demo=$!
trap 'kill "$demo"; rm -rf "$work"' EXIT
until settings=$(grep -m1 -oP '^  source \K.*' "$work/demo.log"); do
  kill -0 "$demo"
  sleep 1
done
for binary in "$work"/{empty,installed}/bin/runwitness; do
  bash -ec 'source "$1"; "$2" prove --cloud-run-endpoint "${RUNWITNESS_CLOUD_RUN_ENDPOINT/127.0.0.1/localhost}" \
    --image us-central1-docker.pkg.dev/demo-project/apps/orders:v3 --job migrate --service orders' _ "$settings" "$binary"
done

cargo package --locked --workspace --exclude runwitness-testbed --exclude runwitness-samples
