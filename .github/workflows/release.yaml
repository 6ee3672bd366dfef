name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  archive:
    needs: test
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-14]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      id-token: write
      attestations: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml && grep -qx "version. ${GITHUB_REF_NAME#v}" charts/runwitness/Chart.yaml
      - run: rustup toolchain install 1.95 && rustup default 1.95
      - run: make dist
      - name: List what the binary is made of
        run: |
          cargo install --locked cargo-cyclonedx
          cargo cyclonedx --format json --manifest-path controller/Cargo.toml
          cp controller/runwitness.cdx.json "dist/runwitness-$(rustc --print host-tuple).cdx.json"
      - uses: actions/attest-build-provenance@v2
        with:
          subject-path: dist/*
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  image:
    needs: archive
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Push the image for this architecture
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$(uname -m)
          docker build --tag "$image" .
          docker push "$image"
        env:
          GH_TOKEN: ${{ github.token }}

  publish:
    needs: image
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Publish the image, and a chart that names it
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          image=ghcr.io/${GITHUB_REPOSITORY,,} version=${GITHUB_REF_NAME#v}
          docker buildx imagetools create --tag "$image:$version" "$image:$version-x86_64" "$image:$version-aarch64"
          sed -i "s|^  repository: runwitness$|  repository: $image|" charts/runwitness/values.yaml
          sed -i "s|github.com/OWNER/runwitness|github.com/$GITHUB_REPOSITORY|" charts/runwitness/values.yaml
          helm package charts/runwitness --destination dist
          helm push "dist/runwitness-$version.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
        env:
          GH_TOKEN: ${{ github.token }}
      - run: gh release create "$GITHUB_REF_NAME" dist/* --generate-notes --verify-tag
        env:
          GH_TOKEN: ${{ github.token }}
