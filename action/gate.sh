#!/usr/bin/env bash
# Judges a release or one execution, writes the job's summary, and ends with runwitness's exit code.
set -euo pipefail

is_receipt() {
  jq -e '(.dsseEnvelope.payload | @base64d | fromjson)? // . | .predicateType | startswith("https://runwitness.dev/")' <"$1" >/dev/null 2>&1
}

# However this step ends, the next one must not find an earlier run's success.
if [[ $INPUT_INSTALL_ONLY != true && -f $INPUT_RECEIPT ]] && is_receipt "$INPUT_RECEIPT"; then
  rm -f -- "$INPUT_RECEIPT"
fi

empty_inputs=()
for input in "${!INPUT_@}"; do
  if [[ ${!input} == "(not given)" ]]; then
    printf -v "$input" %s ""
  elif [[ -z ${!input//[[:space:]]/} && ! $input =~ ^INPUT_(PERCENT|ORDER|BEFORE_TRAFFIC|ALLOW_ARGS|ALLOW_ENV|IGNORE_EVIDENCE_FIELD|REUSE|TIMEOUT|RECEIPT)$ ]]; then
    empty_inputs+=("$(tr 'A-Z_' 'a-z-' <<<"${input#INPUT_}")")
  fi
done

case $INPUT_INSTALL_ONLY in
  false) ;;
  true)
    if ((${#empty_inputs[@]})); then
      echo "error: install-only judges nothing, so it cannot go with the input ${empty_inputs[0]}" >&2
      exit 2
    fi
    # These three have defaults. Any other input asks for a verdict, which would not be given.
    for input in "${!INPUT_@}"; do
      if [[ -n ${!input} && ! $input =~ ^INPUT_(INSTALL_ONLY|TIMEOUT|RECEIPT)$ ]]; then
        echo "error: install-only judges nothing, so it cannot go with the input ${input#INPUT_}" >&2
        exit 2
      fi
    done
    exit 0
    ;;
  *)
    echo "error: the input install-only must be true or false" >&2
    exit 2
    ;;
esac

work=$(mktemp -d "$RUNNER_TEMP/runwitness.XXXXXX")
trap 'rm -rf "$work"' EXIT

flags=()
# Adds a flag if its input is set. With = between them, a value cannot be taken for another flag.
add() {
  if [[ -n $2 ]]; then flags+=("--$1=$2"); fi
}

# Any other value than true and false is passed on, so that runwitness refuses it.
add_switch() {
  case $2 in
    true) flags+=("--$1") ;;
    false) ;;
    *) add "$1" "$2" ;;
  esac
}

# A file or an observation with an execution asks about that one run. Anything else asks about the whole release.
asks_for_release() {
  [[ -n $INPUT_SERVICE$INPUT_SERVICE_FILE$INPUT_WORKER_POOL$INPUT_SCHEDULED_JOB ]] && return
  [[ -z $INPUT_OBSERVATION && -n $INPUT_JOB$INPUT_JOB_FILE$INPUT_MANIFESTS ]] && [[ -z $INPUT_EXECUTION || -z $INPUT_JOB_FILE$INPUT_MANIFESTS ]]
}

judge() {
  if ((${#empty_inputs[@]})); then
    echo "error: these inputs are given, but empty: ${empty_inputs[*]}. Is a secret or a step's output missing?" >&2
    return 2
  fi
  if ! asks_for_release && [[ -z $INPUT_EXECUTION ]]; then
    echo "error: give the input image with job or service, or else the input execution" >&2
    return 2
  fi
  add execution "$INPUT_EXECUTION"
  add source-revision "$INPUT_SOURCE_REVISION"
  add bundle-digest "$INPUT_BUNDLE_DIGEST"
  add namespace "$INPUT_NAMESPACE"
  add timeout "$INPUT_TIMEOUT"
  # An input that does not fit the chosen way is passed on too, so that runwitness refuses it.
  add job-file "$INPUT_JOB_FILE"
  add filename "$INPUT_MANIFESTS"
  for flag in job service worker-pool scheduled-job image image-index job-image service-file project project-number region percent order started-by \
    not-before args update-env-vars tasks task-timeout environment ignore-evidence-field reuse revision allow-env; do
    input=INPUT_$(tr 'a-z-' 'A-Z_' <<<"$flag")
    add "$flag" "${!input}"
  done
  while IFS= read -r line; do
    add allow-args "${line%$'\r'}"
  done <<<"$INPUT_ALLOW_ARGS"
  add_switch strict "$INPUT_STRICT"
  add_switch before-traffic "$INPUT_BEFORE_TRAFFIC"
  if [[ -n $INPUT_SIGNING_KEY ]]; then
    printf '%s\n' "$INPUT_SIGNING_KEY" >"$work/key.pem"
    add signing-key "$work/key.pem"
  fi

  if [[ -n $INPUT_OBSERVATION ]]; then
    runwitness bind "${flags[@]}" -- "exo/$INPUT_OBSERVATION" >&2 || return
    add receipt "$INPUT_RECEIPT"
    runwitness wait --json "${flags[@]}" -- "exo/$INPUT_OBSERVATION"
  elif asks_for_release; then
    add receipt "$INPUT_RECEIPT"
    runwitness prove --json "${flags[@]}"
  else
    add receipt "$INPUT_RECEIPT"
    runwitness observe-execution --json "${flags[@]}"
  fi
}

# The runner obeys a line of output that starts with ::, until it sees this token.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
code=0
judge 2>&1 >"$work/verdict.json" | tee "$work/messages" || code=$?
jq -r '.claims[]? | "\(.outcome)\t\(.claim)\t\(.resource | split("/") | last): \(.seen)"' "$work/verdict.json" 2>/dev/null |
  expand -t 12,27 | tee "$work/claims" || true
echo "::$token::"

state=$(jq -r '.state // empty' "$work/verdict.json" 2>/dev/null) || true
case $state in
  Succeeded) ((code == 0)) || state=Unknown ;;
  Failed | Cancelled | Running) ;;
  *) state=Unknown ;;
esac
echo "state=$state" >>"$GITHUB_OUTPUT"

# Indented lines are a code block, in which nothing is Markdown or HTML.
{
  printf '### runwitness: %s\n\n' "$state"
  { [[ -z $INPUT_EXECUTION ]] || echo "Execution: $INPUT_EXECUTION"; } | LC_ALL=C tr -c '[:print:]\n' '?' | cat - "$work/claims" "$work/messages" | tr '\r' '\n' | sed 's/^/    /'
} >>"$GITHUB_STEP_SUMMARY"
exit "$code"
