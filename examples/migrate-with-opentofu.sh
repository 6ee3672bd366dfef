#!/usr/bin/env bash
# Applies a migration Job with OpenTofu, runs it, and ends with 0 only if that run is proven.
#
#   migrate-with-opentofu.sh NAME REVISION ROOT
#
# NAME is that of the MigrationJobIntent and of its ExecutionObservation. ROOT is your OpenTofu root.
set -euo pipefail
name=$1 revision=$2 root=$3

runwitness export "mji/$name" --source-revision "$revision" --out bundle
cp bundle/gcp-cloud-run-migration.tf.json "$root"
tofu -chdir="$root" init -input=false
tofu -chdir="$root" apply -input=false -auto-approve
runwitness verify --bundle-dir bundle --parity owned

read -r project region job < <(
  jq -r '"\(.project) \(.region) \(.expected[0].physicalJobName)"' bundle/gcp-cloud-run-migration.plan.json
)
started=$(gcloud run jobs execute "$job" --project "$project" --region "$region" --async --format 'value(metadata.name)')
execution=projects/$project/locations/$region/jobs/$job/executions/$started

runwitness bind "$name" --source-revision "$revision" --execution "$execution"
runwitness wait "exo/$name" --source-revision "$revision" --execution "$execution" --timeout 1h
