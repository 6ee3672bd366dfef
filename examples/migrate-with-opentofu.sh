#!/usr/bin/env bash
# Applies a migration Job with OpenTofu, runs it, and ends with 0 only if that run is proven.
#
#   migrate-with-opentofu.sh NAME REVISION ROOT [DIGEST]
#
# NAME is that of the MigrationJobIntent and of its ExecutionObservation. ROOT is your OpenTofu root.
# DIGEST is what `runwitness render` prints for the intent in this checkout. Pass it: without it, a pipeline
# that outruns the sync can deploy an earlier configuration of the same revision.
set -euo pipefail
name=$1 revision=$2 root=$3
release=(--source-revision "$revision" ${4:+--bundle-digest "$4"})

runwitness export "mji/$name" "${release[@]}" --out bundle
cp bundle/*.tf.json "$root"
tofu -chdir="$root" init -input=false
tofu -chdir="$root" apply -input=false -auto-approve
runwitness verify --bundle-dir bundle --parity owned

# The plan file names the Job in one of two ways, by the form of the intent.
IFS=/ read -r _ project _ region _ job < <(
  jq -r '.jobs[0].spec.job.name // "projects/\(.project)/locations/\(.region)/jobs/\(.expected[0].physicalJobName)"' \
    bundle/gcp-cloud-run-migration.plan.json
)
execution=$(gcloud run jobs execute "$job" --project "$project" --region "$region" --async --format 'value(metadata.name)')
runwitness bind "$name" "${release[@]}" --execution "$execution"
runwitness wait "exo/$name" "${release[@]}" --execution "$execution" --timeout 1h
