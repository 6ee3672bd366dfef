name: runwitness
description: Installs runwitness, and passes only if a Cloud Run execution ran the reviewed configuration and succeeded.

inputs:
  execution:
    description: The execution to judge. It is needed unless install-only is true.
  install-only:
    description: true puts runwitness on the PATH, and judges nothing.
    default: "false"
  job-file:
    description: The Job's own job.yaml, or an OpenTofu plan that creates or replaces it. Give this, manifests or observation.
  manifests:
    description: A file or folder with the MigrationJobIntent.
  observation:
    description: The name of an ExecutionObservation in the cluster. It is bound, and then awaited.
  job:
    description: Which Job of the file or of the manifests, if there are several.
  project:
    description: The project of a job file that names none.
  region:
    description: The region of a job file that names none.
  image:
    description: The image that was built, with its digest, for a job file that has a tag.
  namespace:
    description: The observation's namespace.
  source-revision:
    description: The commit that is released. An observation needs it.
  bundle-digest:
    description: What runwitness render printed, for an observation.
  timeout:
    description: How long to wait for the verdict.
    default: 1h
  receipt:
    description: Where to write the receipt.
    default: receipt.json
  signing-key:
    description: The text of a P-256 private key, from a secret. With an observation, the controller signs instead.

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
      name: Judge the execution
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
        INPUT_NAMESPACE: ${{ inputs.namespace }}
        INPUT_SOURCE_REVISION: ${{ inputs.source-revision }}
        INPUT_BUNDLE_DIGEST: ${{ inputs.bundle-digest }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_RECEIPT: ${{ inputs.receipt }}
        INPUT_SIGNING_KEY: ${{ inputs.signing-key }}
