#!/usr/bin/env bash
# Builds the wheel, and an archive with the same binary, in dist.
set -euo pipefail
cd "$(dirname "$0")/.."
archive=${1:?usage: dist.sh ARCHIVE_NAME}
tools=${CARGO_TARGET_DIR:-$PWD/target}/dist-tools

python3 -m venv "$tools"
"$tools/bin/pip" install --quiet 'maturin>=1.9,<2' 'ziglang==0.14.1'
# A static glibc can crash when it looks up a name. So zig links against glibc 2.17, and any later one runs that.
portable=()
if [[ $(uname) == Linux ]]; then portable=(--zig --compatibility manylinux2014); fi
rm -rf dist
PATH=$tools/bin:$PATH maturin build --locked --profile dist --out dist ${portable[@]+"${portable[@]}"}

python3 -m zipfile --extract dist/*.whl dist/wheel
mkdir "dist/$archive"
install dist/wheel/runwitness-*.data/scripts/runwitness "dist/$archive"
cp -R LICENSE README.md CHANGELOG.md docs examples "dist/$archive"
cd dist
tar -czf "$archive.tar.gz" "$archive"
shasum --algorithm 256 "$archive.tar.gz" >"$archive.tar.gz.sha256"
rm -r wheel "${archive:?}"
