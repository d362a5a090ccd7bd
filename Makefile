PYTHON ?= python3
BIN := .venv/bin

.PHONY: run install test lint format lock bench soak docs

run: .venv/.runtime  ## Start the hub
	@$(BIN)/memstream up

install: .venv/.runtime  ## Install into .venv

test: .venv/.development  ## Run the tests
	$(BIN)/pytest -n 3 $(ARGS)

lint: .venv/.development  ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.development
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

bench: .venv/.development  ## Time memstream beside its peers
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/.development  ## 20,000 writes and 200 faults, checked against git
	$(BIN)/python -m tests.soak $(ARGS)

docs: .venv/.development  ## Write the generated pages and schemas again
	$(BIN)/python docs/generate.py
	$(BIN)/memstream schema event > docs/event.schema.json
	$(BIN)/memstream schema asyncapi > docs/asyncapi.json

lock: $(BIN)/uv  ## Pin the dependencies again after changing pyproject.toml
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml -o requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "uv>=0.9,<1"

INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint requirements.lock

.venv/.runtime: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

.venv/.development: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable ".[dev]"
	@touch $@ .venv/.runtime
