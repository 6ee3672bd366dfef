#!/usr/bin/env bash
# Applies a migration Job with gcloud alone, runs it, and ends with 0 only if that run is proven.
#
#   migrate-with-gcloud.sh NAME REVISION PROJECT REGION [DIGEST]
#
# NAME is that of the MigrationJobIntent and of its ExecutionObservation.
# DIGEST is what `runwitness render` prints for the intent in this checkout. Pass it: without it, a pipeline
# that outruns the sync can deploy an earlier configuration of the same revision.
set -euo pipefail
name=$1 revision=$2 project=$3 region=$4
place=(--project "$project" --region "$region")
release=(--source-revision "$revision" ${5:+--bundle-digest "$5"})

runwitness export "mji/$name" "${release[@]}" --format cloud-run-yaml --out job
job=$(gcloud run jobs replace job/*.job.yaml "${place[@]}" --format 'value(metadata.name)')

execution=$(gcloud run jobs execute "$job" "${place[@]}" --async --format 'value(metadata.name)')

runwitness bind "$name" "${release[@]}" --execution "$execution"
runwitness wait "exo/$name" "${release[@]}" --execution "$execution" --timeout 1h
