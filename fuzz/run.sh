#!/usr/bin/env bash
# Seeds each fuzz target from the fixtures, and runs it for SECONDS (300). Needs cargo-fuzz and a nightly Rust.
set -euo pipefail
cd "$(dirname "$0")"
mkdir -p corpus/{reply,bundle,job_file,service_file,receipt,manifest}

for bundle in ../tests/fixtures/*/bundle; do
  {
    jq -cj . "$bundle/deployment-intent.v1.json"
    printf '\0'
    jq -cj '.intentSha256 = "@1" | .terraformSha256 = "@2"' "$bundle/gcp-cloud-run-migration.plan.json"
    printf '\0'
    jq -cj . "$bundle/gcp-cloud-run-migration.tf.json"
  } >"corpus/bundle/$(basename "$(dirname "$bundle")")"
done
cp seeds/* corpus/reply
cp seeds/* ../tests/fixtures/job.yaml corpus/job_file
cp ../tests/fixtures/{service,runway}.yaml corpus/service_file
cp seeds/*receipt.json corpus/receipt
cp ../config/samples/*.yaml ../tests/fixtures/every-field.yaml corpus/manifest

for target in $(cargo fuzz list); do
  cargo +nightly fuzz run --sanitizer none "$target" -- -max_total_time="${1:-300}" -max_len=16384
done
