HOST ?= 127.0.0.1
PORT ?= 8000
PYTHON ?= python3

# The uv on PATH, else one that the rule at the bottom fetches into the project.
UV := $(if $(shell command -v uv),uv,.uv/bin/uv)
FETCH_UV := $(filter .uv/bin/uv,$(UV))
SYNC := UV_PROJECT_ENVIRONMENT=.venv $(UV) sync --frozen
BIN := .venv/bin

# Container images often set this, and each start would then compile every dependency again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run demo test test-slow lint bench install install-dev

run: install
	$(BIN)/dispatcher serve --host $(HOST) --port $(PORT)

demo: install
	$(BIN)/dispatcher serve --demo --host $(HOST) --port $(PORT)

test: install-dev
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not slow"

test-slow: install-dev
	$(BIN)/pytest -m slow

# ARGS picks measures or options, as in `make bench ARGS="board search"`.
bench: install-dev
	$(BIN)/python -m benchmarks $(ARGS)

# The checks load the settings, which would otherwise open the real data folder.
lint: export DISPATCHER_DATA_DIR := .venv/lint-data
lint: install-dev
	$(UV) lock --check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/djlint templates --lint
	$(BIN)/dispatcher makemigrations --check --dry-run

# --inexact leaves the development tools in place if they are installed.
install: $(FETCH_UV)
	$(SYNC) --no-dev --inexact

install-dev: $(FETCH_UV)
	$(SYNC)

# Debian ships venv's pip separately. Without it, use the system's pip, or the one in uv.lock.
.uv/bin/uv:
	if $(PYTHON) -m venv .uv >/dev/null 2>&1; then .uv/bin/python -m pip install --quiet uv; \
	elif $(PYTHON) -m pip --version >/dev/null 2>&1; then \
		rm -rf .uv && $(PYTHON) -m pip install --quiet --target .uv uv; \
	else rm -rf .uv && $(PYTHON) scripts/fetch_uv.py .uv; fi
