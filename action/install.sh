#!/usr/bin/env bash
# Puts the release of runwitness that belongs to this action on the PATH, unless the job has one already.
set -euo pipefail
if command -v runwitness >/dev/null; then
  exit 0
fi

version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
archive=runwitness-$version-$(uname -m)-unknown-linux-gnu
cd "$RUNNER_TEMP"
for file in "$archive.tar.gz" "$archive.tar.gz.sha256"; do
  curl --fail --silent --show-error --location --retry 3 --output "$file" \
    "$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$version/$file"
done
sha256sum --check --quiet "$archive.tar.gz.sha256"
tar -xzf "$archive.tar.gz"
echo "$RUNNER_TEMP/$archive" >>"$GITHUB_PATH"
