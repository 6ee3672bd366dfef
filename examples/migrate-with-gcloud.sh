#!/usr/bin/env bash
# Applies a migration Job with gcloud, runs it, and ends with 0 only if that run is proven.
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
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

runwitness export "mji/$name" "${release[@]}" --format cloud-run-yaml --out job
# kubectl only turns the YAML into JSON here.
wanted=$(kubectl patch --local --filename job/*.job.yaml --type merge --patch '{}' --output json)
job=$(jq -r .metadata.name <<<"$wanted")

# replace drops every label that its file lacks, so the Job's own are written in. Those with a / are Google's.
if ! deployed=$(gcloud run jobs describe "$job" "${place[@]}" --format json 2>"$work/describe.log"); then
  grep -q 'Cannot find job' "$work/describe.log" || { cat "$work/describe.log" >&2 && exit 2; }
  deployed='{}'
fi
own=$(jq '.metadata.labels // {} | with_entries(select(.key | contains("/") | not))' <<<"$deployed")
jq --argjson own "$own" '.metadata.labels = $own + .metadata.labels' <<<"$wanted" >"$work/job.yaml"
gcloud run jobs replace "$work/job.yaml" "${place[@]}" --format none

execution=$(gcloud run jobs execute "$job" "${place[@]}" --async --format 'value(metadata.name)')

runwitness bind "$name" "${release[@]}" --execution "$execution"
runwitness wait "exo/$name" "${release[@]}" --execution "$execution" --timeout 1h
