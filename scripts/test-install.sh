#!/usr/bin/env bash
# Checks the three ways that runwitness is shipped: the release archive, cargo install, and the crates.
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
if ldd "$work"/runwitness-*/runwitness 2>&1 | grep libc; then
  echo "the archive's binary is not static" >&2
  exit 1
fi

# Sharing the target folder saves building the dependencies again.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}
cargo install --locked --git "file://$checkout" --root "$work/installed" runwitness
works "$work/installed/bin/runwitness"

# The installed binary proves a release in the playground.
"$CARGO_TARGET_DIR/debug/testbed" demo --keep >"$work/demo.log" &
demo=$!
trap 'kill "$demo"; rm -rf "$work"' EXIT
until settings=$(grep -m1 -oP '^  source \K.*' "$work/demo.log"); do
  kill -0 "$demo"
  sleep 1
done
bash -ec 'source "$1"; "$2" prove --image us-central1-docker.pkg.dev/demo-project/apps/orders:v1 --job migrate --service orders' \
  _ "$settings" "$work/installed/bin/runwitness"

cargo package --locked --workspace --exclude runwitness-testbed --exclude runwitness-samples
