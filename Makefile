PYTHON ?= python3
# Tests mostly wait for Flink, so this suits even two cores.
WORKERS ?= 3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --python $(BIN)/python

# Without bytecode, each of the many Python processes compiles Airflow afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test test-all lint demo chaos bench build check-tag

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

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

build: .venv/.dev
	rm -rf dist
	$(BIN)/python -m build --installer uv
	$(BIN)/twine check --strict dist/*

# TAG comes from the environment, so that neither make nor the shell takes it for code.
check-tag:
	@$(PYTHON) -c 'import os, sys, tomllib; wanted = "v" + tomllib.load(open("pyproject.toml", "rb"))["project"]["version"]; tag = os.environ.get("TAG"); tag == wanted or sys.exit(f"TAG is {tag!r}, and the version in pyproject.toml needs {wanted!r}.")'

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
