PYTHON ?= python3
# Tests mostly wait for Flink, so this suits even two cores.
WORKERS ?= 3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --python $(BIN)/python

# Without bytecode, each of the many Python processes compiles Airflow afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test test-all lint demo chaos

test: SELECT := -m 'not slow'
test test-all: .venv/.dev
	$(BIN)/python -m sandbox.browser
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder --durations 15 $(SELECT) $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: .venv/.sandbox
	$(BIN)/python -m sandbox.demo $(ARGS)

chaos: .venv/.dev
	$(BIN)/python -m tests.chaos $(ARGS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed, and $(PYTHON) is %d.%d. Name another one: make $(MAKECMDGOALS) PYTHON=python3.11" % sys.version_info[:2])'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/.dev: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[kafka,oracle,postgres]' --group dev
	@touch $@

.venv/.sandbox: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable . --group sandbox
	@touch $@
