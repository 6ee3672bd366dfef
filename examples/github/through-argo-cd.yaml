# A whole release through a configuration repository that Argo CD syncs. docs/releasing.md explains it.
# That repository holds the manifests in staging. This one holds ci/apply-service.sh.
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
  RUNWITNESS_NAMESPACE: ${{ vars.NAMESPACE }}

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

      # These come after the build, so that their credentials are not in its context.
      - uses: google-github-actions/get-gke-credentials@v2
        with:
          cluster_name: ${{ vars.CLUSTER }}
          location: ${{ vars.CLUSTER_LOCATION }}
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.CONFIGURATION_REPOSITORY }}
          token: ${{ secrets.CONFIGURATION_TOKEN }}
          path: configuration

      - id: stamp
        name: Stamp the manifests, and commit them
        run: |
          runwitness set -f configuration/staging --source-revision "$GITHUB_SHA" --image "$IMAGE"
          digest=$(runwitness render -f configuration/staging --out bundle)
          echo "digest=$digest" >>"$GITHUB_OUTPUT"
          cd configuration
          git config user.name "$GITHUB_ACTOR"
          git config user.email "$GITHUB_ACTOR@users.noreply.github.com"
          # A second try of the same release has nothing to commit.
          git diff --quiet || git commit --all --message "Release $GITHUB_SHA to staging"
          git push
        env:
          IMAGE: ${{ steps.build.outputs.image }}

      - id: migration
        name: Wait for the sync, then apply and start the migration
        run: |
          runwitness export mji/migrate --source-revision "$GITHUB_SHA" --bundle-digest "$DIGEST" --format cloud-run-yaml --out job
          job=$(gcloud run jobs replace job/*.job.yaml --format 'value(metadata.name)')
          execution=$(gcloud run jobs execute "$job" --async --format 'value(metadata.name)')
          echo "execution=$execution" >>"$GITHUB_OUTPUT"
        env:
          DIGEST: ${{ steps.stamp.outputs.digest }}

      - name: Gate
        uses: OWNER/runwitness@v0.3.0
        with:
          observation: migrate
          source-revision: ${{ github.sha }}
          bundle-digest: ${{ steps.stamp.outputs.digest }}
          execution: ${{ steps.migration.outputs.execution }}

      - name: Roll out
        run: bash ci/apply-service.sh svi/orders-staging "$GITHUB_SHA"

      - name: Keep the receipt
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: receipt
          path: receipt.json
