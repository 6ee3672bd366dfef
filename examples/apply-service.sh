#!/usr/bin/env bash
# Sends each request that runwitness plans for a service or a preview, until nothing is left to change.
#
#   apply-service.sh svi/NAME REVISION
#   apply-service.sh prv/NAME
#   apply-service.sh -f PATH [--proof RECEIPT --key PUB]
#
# The last form needs no cluster. Its arguments are those of `runwitness plan`, for one service or preview.
#
# It ends with 0 at no_change, and with 1 if the plan is held or refused. The last plan stays in PLAN_DIR.
# If that asks for foundations, apply its foundations.tf.json with OpenTofu and run this again.
set -euo pipefail
object=$1 revision=${2:-} arguments=("$@")
plan=${PLAN_DIR:-plan}
endpoint=${RUNWITNESS_CLOUD_RUN_ENDPOINT:-https://run.googleapis.com}
token=${GOOGLE_OAUTH_ACCESS_TOKEN:-$(gcloud auth print-access-token)}
at=(${revision:+--source-revision "$revision"})
reply=$(mktemp)
trap 'rm -f "$reply"' EXIT

send() {
  local request=$plan/next-request.json url
  url=$(jq -r .url "$request")
  # The token goes through a pipe, so that no process list shows it.
  jq .body "$request" | curl --silent --show-error --max-time 60 --output "$reply" --write-out '%{http_code}' \
    --request "$(jq -r .method "$request")" --header @<(echo "Authorization: Bearer $token") \
    --header 'Content-Type: application/json' --data-binary @- "$endpoint${url#https://run.googleapis.com}"
}

plan_in_cluster() {
  # export waits for the answer to this request, so every plan rests on a fresh read.
  # Flux undoes what any other field manager of kubectl's writes.
  kubectl ${RUNWITNESS_NAMESPACE:+--namespace "$RUNWITNESS_NAMESPACE"} ${RUNWITNESS_CONTEXT:+--context "$RUNWITNESS_CONTEXT"} \
    annotate --overwrite --field-manager flux-client-side-apply "$object" "runwitness.dev/requestedAt=$$-$RANDOM-$SECONDS" >/dev/null
  runwitness export "$object" "${at[@]}" --out "$plan" >/dev/null
}

plan_from_files() {
  # The exit code does not tell a held plan from no plan, and with no plan the folder still holds the last one.
  runwitness plan "${arguments[@]}" --out "$plan" --json >"$reply" || true
  if ! object=$(jq -er '.plans | select(length == 1)[0] | "\(.kind)/\(.name)"' "$reply"); then
    echo "expected a plan for exactly one service or preview" >&2
    exit 1
  fi
}

if [[ $object != -* ]]; then
  runwitness wait "$object" --for Rendered "${at[@]}" >/dev/null
fi
deadline=$((SECONDS + ${TIMEOUT_SECONDS:-900}))
while ((SECONDS < deadline)); do
  if [[ $1 == -* ]]; then plan_from_files; else plan_in_cluster; fi
if [[ -f $plan/next-request.json ]]; then
    code=$(: >"$reply" && send) || true
    reason=$(jq -r '.error // empty | "\(.status): \(.message)"' "$reply" 2>/dev/null) || true
    echo "$object: $(jq -r .action "$plan/service.plan.json") request answered $code $reason"
    case "$code $reason" in
      # ABORTED means that someone else wrote first. After that, or a write of unknown fate, the next read tells.
      200* | "409 ABORTED"* | 429* | 5* | 000*) ;;
      *) exit 1 ;;
    esac
  elif jq -e '.action == "no_change"' "$plan/service.plan.json" >/dev/null; then
    echo "$object: no_change"
    exit 0
  elif ! jq -e .diagnostic.transient "$plan/service.plan.json" >/dev/null; then
    jq -r .diagnostic.message "$plan/service.plan.json" >&2
    exit 1
  fi
  sleep "${POLL_SECONDS:-2}"
done
echo "$object: gave up" >&2
exit 1
