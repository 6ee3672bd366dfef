# TOOLS=own uses the programs on PATH instead of installing them.
TOOLS ?= .tools/installed
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
HOST = $(shell rustc --print host-tuple)
ARCHIVE = runwitness-$(VERSION)-$(HOST)

# The tools' folder holds a Python and a curl of its own, so it comes last.
export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: live test test-reference demo bench lint generate dist test-install build tools own

test: build tools
	rm -f $(TARGET)/codes-seen
	CODES_SEEN=$(TARGET)/codes-seen cargo test --locked --workspace --no-fail-fast -- --test-threads=4
	$(TARGET)/debug/testbed codes $(TARGET)/codes-seen

# The tests that read material which is not ours to publish, from REFERENCE_DIR, and the one that needs promtool.
test-reference: build tools
	cargo test --locked --workspace --no-fail-fast --test suite -- --test-threads=4 --ignored

demo: build tools
	$(TARGET)/debug/testbed demo $(if $(KEEP),--keep)

# It measures the binary that is shipped, or else BINARY=PATH. ONLY=NAME runs one benchmark.
bench: tools $(if $(BINARY),,dist)
	cargo build --locked --workspace --release
	$(if $(BINARY),,tar -xzf dist/$(ARCHIVE).tar.gz -C $(TARGET))
	$(TARGET)/release/testbed bench $(or $(ONLY),all) $(or $(BINARY),$(TARGET)/$(ARCHIVE)/runwitness)

# It creates things in a real project, and asks first unless YES=1. See docs/live.md.
live:
	$(if $(and $(PROJECT),$(REGION)),,$(error usage: make live PROJECT=ID REGION=REGION))
	cargo build --locked --package runwitness
	python3 -B tests/live/main.py --project '$(PROJECT)' --region '$(REGION)' $(if $(filter 1,$(YES)),--yes) \
		--runwitness $(TARGET)/debug/runwitness --out $(TARGET)/live/recorded

lint: build tools
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo deny --log-level error check licenses bans sources
	scripts/generate.sh $(TARGET)/debug/runwitness --check
	shellcheck .ci/run scripts/*.sh examples/*.sh action/*.sh fuzz/run.sh
	ruff check --quiet --no-cache --extend-select ANN tests && ruff format --check --quiet --no-cache tests/*.py tests/live
	actionlint .github/workflows/*.yaml examples/github/*.yaml
	helm lint --strict --quiet charts/runwitness

generate: build tools
	scripts/generate.sh $(TARGET)/debug/runwitness

dist:
	scripts/dist.sh $(ARCHIVE)

test-install: build tools dist
	scripts/test-install.sh dist/$(ARCHIVE).tar.gz

build:
	cargo build --locked --workspace

tools: $(TOOLS)
own:

.tools/installed: tests/tools.yml
	scripts/install-tools.sh
