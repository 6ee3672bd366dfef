# A whole release with no cluster. docs/releasing.md explains it.
# The repository holds its manifests in deploy, the public key in ci/receipts.pub, and ci/apply-service.sh.
name: release

on:
  push:
    branches: [main]

# Two releases must not run one Job at once.
concurrency: release

permissions:
  contents: read
  id-token: write

env:
  CLOUDSDK_CORE_PROJECT: demo-project
  CLOUDSDK_RUN_REGION: us-central1
  REPOSITORY: us-central1-docker.pkg.dev/demo-project/apps/orders

jobs:
  release:
    runs-on: ubuntu-24.04
    environment: staging
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The next step writes a credential into the workspace, which is the build's context.
      - name: Keep the credential out of the image
        run: printf '\ngha-creds-*.json\n' >>.dockerignore
      - uses: google-github-actions/auth@v2
        with:
          # Without this, the step sets gcloud's project to the service account's.
          project_id: ${{ env.CLOUDSDK_CORE_PROJECT }}
          workload_identity_provider: ${{ vars.IDENTITY_PROVIDER }}
          service_account: ${{ vars.PIPELINE_ACCOUNT }}
      - uses: google-github-actions/setup-gcloud@v2
      - uses: OWNER/runwitness@v0.3.0
        with:
          install-only: true

      - id: build
        name: Build the image
        run: |
          gcloud auth configure-docker "${REPOSITORY%%/*}"
          docker buildx build --push --tag "$REPOSITORY:$GITHUB_SHA" --metadata-file "$RUNNER_TEMP/build.json" .
          digest=$(jq -er '."containerimage.digest"' "$RUNNER_TEMP/build.json")
          echo "image=$REPOSITORY@$digest" >>"$GITHUB_OUTPUT"

      - name: Stamp the manifests
        run: runwitness set -f deploy --source-revision "$GITHUB_SHA" --image "$IMAGE"
        env:
          IMAGE: ${{ steps.build.outputs.image }}

      - id: migration
        name: Apply and start the migration
        run: |
          runwitness render -f deploy --format cloud-run-yaml --out job
          job=$(gcloud run jobs replace job/*.job.yaml --format 'value(metadata.name)')
          execution=$(gcloud run jobs execute "$job" --async --format 'value(metadata.name)')
          echo "execution=$execution" >>"$GITHUB_OUTPUT"

      - name: Gate
        uses: OWNER/runwitness@v0.3.0
        with:
          manifests: deploy
          execution: ${{ steps.migration.outputs.execution }}
          signing-key: ${{ secrets.RECEIPT_KEY }}

      - name: Roll out
        run: bash ci/apply-service.sh -f deploy --proof receipt.json --key ci/receipts.pub

      - name: Keep the receipt
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: receipt
          path: receipt.json
