PYTHON ?= $(shell command -v python3.15 || command -v python3)
VENV ?= .venv
BIN = $(VENV)/bin
# Each process starts apiservers of its own, and a file's tests share their fixtures.
IN_PARALLEL = --numprocesses=logical --maxprocesses=4 --dist=loadfile
IMAGE ?= kubeshim:$(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' kubeshim/__init__.py)

.PHONY: image image-test
.PHONY: demo quick test slow lint format differential matrix bench endurance chromium kubeclient constraints profiles schema protobuf

demo: $(VENV)/.demo
	$(BIN)/kubeshim demo

quick: $(VENV)/.dev
	$(BIN)/pytest $(IN_PARALLEL) --quick -m "not slow" $(ARGS)

test: $(VENV)/.dev chromium
	$(BIN)/pytest $(IN_PARALLEL) -m "not slow" $(ARGS)

slow: $(VENV)/.dev chromium kubeclient
	$(BIN)/pytest $(IN_PARALLEL) -m slow $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/python -m tools.repair_names
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

differential: $(VENV)/.dev
	KUBESHIM_OLD_SERVERS="1.17 1.21 1.24 1.25 1.29 1.34" $(BIN)/pytest tests/repairs/removed_versions/test_differential.py $(ARGS)

matrix: $(VENV)/.dev
	$(BIN)/python -m tests.matrix $(ARGS)

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

endurance: $(VENV)/.dev
	$(BIN)/python -m benchmarks.endurance $(ARGS)

profiles: $(VENV)/.dev
	$(BIN)/python -m tools.profiles
	$(BIN)/python -m tools.go_profiles
	$(BIN)/python -m tools.node_profiles
	$(BIN)/python -m tools.java_profiles

schema: $(VENV)/.dev
	$(BIN)/python -m tools.schema

protobuf: $(VENV)/.dev
	$(BIN)/python -m tools.protobuf_messages

image:
	tools/build-image $(IMAGE) $(ARGS)

image-test: $(VENV)/.dev
	@command -v buildah >/dev/null && command -v debootstrap >/dev/null || tools/apt-install buildah debootstrap
	$(BIN)/pytest --capture=no tests/image/check_image.py $(ARGS)

chromium:
	@tools/install-chromium

kubeclient:
	@ruby -e 'require "kubeclient"' 2>/dev/null || tools/apt-install ruby-kubeclient

constraints: $(VENV)/.dev
	$(BIN)/uv pip compile --quiet --system-certs --python-platform linux --all-extras \
		--no-header --no-annotate --output-file constraints.txt $(ARGS) pyproject.toml

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo $(VENV)/.dev: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing kubeshim[$*] into $(VENV)"
	@$(BIN)/python -m pip install -qq --constraint constraints.txt --editable '.[$*]'
	@touch $@
