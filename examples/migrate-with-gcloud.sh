#!/usr/bin/env bash
# Applies a migration Job with gcloud alone, runs it, and ends with 0 only if that run is proven.
#
#   migrate-with-gcloud.sh NAME REVISION PROJECT REGION
#
# NAME is that of the MigrationJobIntent and of its ExecutionObservation.
set -euo pipefail
name=$1 revision=$2 project=$3 region=$4
place=(--project "$project" --region "$region")

runwitness export "mji/$name" --source-revision "$revision" --format cloud-run-yaml --out job
job=$(gcloud run jobs replace job/*.job.yaml "${place[@]}" --format 'value(metadata.name)')

execution=$(gcloud run jobs execute "$job" "${place[@]}" --async --format 'value(metadata.name)')

runwitness bind "$name" --source-revision "$revision" --execution "$execution"
runwitness wait "exo/$name" --source-revision "$revision" --execution "$execution" --timeout 1h
