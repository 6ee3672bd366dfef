name: runwitness
description: Installs runwitness, and passes only if a release on Cloud Run is proven.

# A missing secret or step output arrives as an empty input. The default (not given) tells that from an input that
# was left out, so that it can be refused. Inputs without that default demand the most when they are empty.
inputs:
  image:
    description: The image that was built, by digest or tag. With job or service, the whole release is proven.
    default: (not given)
  job:
    description: The Jobs that migrate, as NAME or NAME=IMAGE, with commas between them.
    default: (not given)
  service:
    description: The services that must serve the image, as NAME or NAME=IMAGE, with commas between them.
    default: (not given)
  worker-pool:
    description: The worker pools that must run the image, as NAME or NAME=IMAGE, with commas between them.
    default: (not given)
  scheduled-job:
    description: The scheduled Jobs that must have the image, as NAME or NAME=IMAGE, with commas between them.
    default: (not given)
  execution:
    description: The execution to judge. Without it, the success with the image that ended last is found.
    default: (not given)
  install-only:
    description: true puts runwitness on the PATH, and judges nothing.
    default: "false"
  job-file:
    description: The Job's own job.yaml, or an OpenTofu plan that creates or replaces it.
    default: (not given)
  manifests:
    description: A file or folder with a Release, or with the MigrationJobIntent.
    default: (not given)
  observation:
    description: The name of an ExecutionObservation in the cluster. It is bound, and then awaited.
    default: (not given)
  project:
    description: The project, unless a file or CLOUDSDK_CORE_PROJECT names it.
    default: (not given)
  region:
    description: The region, unless a file or CLOUDSDK_RUN_REGION names it.
    default: (not given)
  service-file:
    description: As the flag --service-file.
    default: (not given)
  image-index:
    description: As the flag --image-index.
    default: (not given)
  job-image:
    description: As the flag --job-image.
    default: (not given)
  percent:
    description: As the flag --percent.
  order:
    description: As the flag --order.
  before-traffic:
    description: true asks whether it is safe to shift the traffic, as the flag --before-traffic does.
  revision:
    description: As the flag --revision, with commas between several.
    default: (not given)
  allow-args:
    description: As the flag --allow-args, with one list of arguments on each line.
  allow-env:
    description: As the flag --allow-env, with commas between several.
  started-by:
    description: As the flag --started-by.
    default: (not given)
  not-before:
    description: As the flag --not-before.
    default: (not given)
  args:
    description: As the flag --args.
    default: (not given)
  update-env-vars:
    description: As the flag --update-env-vars.
    default: (not given)
  tasks:
    description: As the flag --tasks.
    default: (not given)
  task-timeout:
    description: As the flag --task-timeout.
    default: (not given)
  environment:
    description: As the flag --environment.
    default: (not given)
  project-number:
    description: As the flag --project-number.
    default: (not given)
  ignore-evidence-field:
    description: As the flag --ignore-evidence-field.
  reuse:
    description: As the flag --reuse.
  strict:
    description: As the flag --strict.
    default: (not given)
  namespace:
    description: The observation's namespace.
    default: (not given)
  source-revision:
    description: The commit that is released. An observation needs it.
    default: (not given)
  bundle-digest:
    description: What runwitness render printed, for an observation.
    default: (not given)
  timeout:
    description: How long to wait for the verdict.
    default: 1h
  receipt:
    description: Where to write the receipt.
    default: receipt.json
  signing-key:
    description: The text of a P-256 private key, from a secret. With an observation, the controller signs instead.
    default: (not given)

outputs:
  state:
    description: Succeeded, Failed, Cancelled, Running or Unknown.
    value: ${{ steps.gate.outputs.state }}

runs:
  using: composite
  steps:
    - name: Install runwitness
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
    # Inputs reach the script as variables, so none is ever read as a command.
    - id: gate
      name: Judge the release
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/gate.sh"
      env:
        INPUT_INSTALL_ONLY: ${{ inputs.install-only }}
        INPUT_EXECUTION: ${{ inputs.execution }}
        INPUT_JOB_FILE: ${{ inputs.job-file }}
        INPUT_MANIFESTS: ${{ inputs.manifests }}
        INPUT_OBSERVATION: ${{ inputs.observation }}
        INPUT_JOB: ${{ inputs.job }}
        INPUT_PROJECT: ${{ inputs.project }}
        INPUT_REGION: ${{ inputs.region }}
        INPUT_IMAGE: ${{ inputs.image }}
        INPUT_SERVICE: ${{ inputs.service }}
        INPUT_WORKER_POOL: ${{ inputs.worker-pool }}
        INPUT_SCHEDULED_JOB: ${{ inputs.scheduled-job }}
        INPUT_SERVICE_FILE: ${{ inputs.service-file }}
        INPUT_IMAGE_INDEX: ${{ inputs.image-index }}
        INPUT_JOB_IMAGE: ${{ inputs.job-image }}
        INPUT_PERCENT: ${{ inputs.percent }}
        INPUT_ORDER: ${{ inputs.order }}
        INPUT_BEFORE_TRAFFIC: ${{ inputs.before-traffic }}
        INPUT_REVISION: ${{ inputs.revision }}
        INPUT_ALLOW_ARGS: ${{ inputs.allow-args }}
        INPUT_ALLOW_ENV: ${{ inputs.allow-env }}
        INPUT_STARTED_BY: ${{ inputs.started-by }}
        INPUT_NOT_BEFORE: ${{ inputs.not-before }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_UPDATE_ENV_VARS: ${{ inputs.update-env-vars }}
        INPUT_TASKS: ${{ inputs.tasks }}
        INPUT_TASK_TIMEOUT: ${{ inputs.task-timeout }}
        INPUT_ENVIRONMENT: ${{ inputs.environment }}
        INPUT_PROJECT_NUMBER: ${{ inputs.project-number }}
        INPUT_IGNORE_EVIDENCE_FIELD: ${{ inputs.ignore-evidence-field }}
        INPUT_REUSE: ${{ inputs.reuse }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_NAMESPACE: ${{ inputs.namespace }}
        INPUT_SOURCE_REVISION: ${{ inputs.source-revision }}
        INPUT_BUNDLE_DIGEST: ${{ inputs.bundle-digest }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_RECEIPT: ${{ inputs.receipt }}
        INPUT_SIGNING_KEY: ${{ inputs.signing-key }}
