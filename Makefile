HOST ?= 127.0.0.1
PORT ?= 8000
PYTHON ?= python3

# The uv on PATH, else one that the rule at the bottom fetches into the project.
UV := $(if $(shell command -v uv),uv,.uv/bin/uv)
FETCH_UV := $(filter .uv/bin/uv,$(UV))
SYNC := UV_PROJECT_ENVIRONMENT=.venv $(UV) sync --frozen
BIN := .venv/bin

# The adapters and the sandbox that a runner needs. Each version is one that the tests ran.
TOOLS := @agentclientprotocol/claude-agent-acp@0.117.1 @agentclientprotocol/codex-acp@2.13.0 \
	@anthropic-ai/sandbox-runtime@0.0.84
# A real OpenID Connect provider, for the tests of single sign-on.
PROVIDER := oidc-provider@9.16.1
HAS_NODE := node -e 'const [major, minor] = process.versions.node.split(".").map(Number); \
	process.exit(major * 1000 + minor < 22012 ? 1 : 0)' 2>/dev/null

# Container images often set this, and each start would then compile every dependency again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run start demo test test-slow lint bench install install-dev tools test-tools

run: install
	$(BIN)/dispatcher serve --host $(HOST) --port $(PORT)

start: tools install
	PATH="$(CURDIR)/.tools/node_modules/.bin:$$PATH" \
		$(BIN)/dispatcher serve --runner --host $(HOST) --port $(PORT)

demo: install
	$(BIN)/dispatcher serve --demo --host $(HOST) --port $(PORT)

test: install-dev
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not slow"

# Without a new enough Node, the tests that need the tools are skipped.
test-slow: install-dev
	@if $(HAS_NODE); then $(MAKE) --no-print-directory test-tools; fi
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m slow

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

# The list is written last, so an interrupted install or a new version installs again.
tools:
	@$(HAS_NODE) && command -v npm >/dev/null || { \
		echo "The runner needs Node 22.12 or later, with npm: see https://nodejs.org/en/download" >&2; \
		exit 1; }
	@[ "$$(cat .tools/installed 2>/dev/null)" = "$(TOOLS)" ] || { \
		echo "Installing the agents' adapters and the sandbox into .tools" && mkdir -p .tools && \
		npm install --prefix .tools --ignore-scripts --save-exact --no-audit --no-fund $(TOOLS) && \
		echo "$(TOOLS)" > .tools/installed; }

test-tools: tools
	@[ "$$(cat .tools/testing/installed 2>/dev/null)" = "$(PROVIDER)" ] || { \
		mkdir -p .tools/testing && \
		npm install --prefix .tools/testing --ignore-scripts --no-audit --no-fund $(PROVIDER) && \
		echo "$(PROVIDER)" > .tools/testing/installed; }

# Debian ships venv's pip separately. Without it, use the system's pip, or the one in uv.lock.
.uv/bin/uv:
	if $(PYTHON) -m venv .uv >/dev/null 2>&1; then .uv/bin/python -m pip install --quiet uv; \
	elif $(PYTHON) -m pip --version >/dev/null 2>&1; then \
		rm -rf .uv && $(PYTHON) -m pip install --quiet --target .uv uv; \
	else rm -rf .uv && $(PYTHON) scripts/fetch_uv.py .uv; fi
