PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

export PATH := $(PATH):$(CURDIR)/.venv/llama.cpp/bin

.PHONY: demo test test-live lint

demo: .venv/demo
	scripts/install-programs.sh browser
	$(BIN)/leash demo

test: lint .venv/osworld
	scripts/install-programs.sh all
	$(BIN)/pytest -q -rs

# Calls the real providers, for a few cents. Each is skipped unless its key is set.
test-live: .venv/dev
	LEASH_LIVE=1 $(BIN)/pytest -q -rs tests/live

# Types are checked on the oldest Python, since a newer one gets other NumPy stubs.
lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	if [ -d .venv/lib/python3.11 ]; then $(BIN)/mypy; else echo "mypy runs on Python 3.11 only."; fi
	$(BIN)/lint-imports

# OSWorld's pins would break everything else, so its code and its machine's lie apart, unresolved.
.venv/osworld: tests/tasks/osworld/requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet --no-deps --upgrade --target $@ --requirement $<
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo .venv/dev: .venv/%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
