#!/usr/bin/env bash
# Puts Debian's promtool in .tools, since conda-forge's Prometheus comes without it.
set -euo pipefail
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
[[ -x $tools/bin/promtool ]] && exit

scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
# With package lists of its own, this needs no root and changes nothing on the machine.
mkdir -p lists/partial cache
apt=(apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" download prometheus
dpkg --extract prometheus_*.deb package
install package/usr/bin/promtool "$tools/bin/promtool"
