PYTHON ?= python3
# Tests mostly wait for Flink, so this suits even two cores.
WORKERS ?= 5
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --python $(BIN)/python --reinstall-package airflow-provider-flinkcdc
MAVEN := $(BIN)/python -m sandbox.provider_jar
# Installing the package builds its jar. Folders are listed too, as deleting a file changes only them.
PACKAGE := pyproject.toml hatch_build.py java/pom.xml $(shell find java/src/main)
OLDEST_AIRFLOW ?= 3.2.0
# Its API server does not start with later ones, and it does not say so.
OLDEST_NEEDS := 'cadwyn<6.3' 'fastapi<0.137' 'pydantic<2.13'
OLDEST := .venv/airflow-$(OLDEST_AIRFLOW)
AIRFLOW_TESTS ?= tests/operators tests/hooks tests/lineage tests/ui tests/pipelines/custom/test_bounded_run.py

# Without bytecode, each of the many Python processes compiles Airflow afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test test-all test-oldest-airflow warm lint format docs demo chaos bench build check-tag

test: SELECT := -m 'not slow'
test test-all: .venv/.dev
	$(MAVEN) test
	$(BIN)/python -m sandbox.browser
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder --durations 15 $(SELECT) $(ARGS)

test-all: test-oldest-airflow

test-oldest-airflow: $(OLDEST)/.dev
	$(OLDEST)/bin/python -m sandbox.browser
	$(OLDEST)/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(AIRFLOW_TESTS)

# Compiles what the tests import, which each worker would otherwise do at the same time.
warm: .venv/.dev
	$(BIN)/pytest --collect-only --quiet --disable-warnings | tail -n 1

lint: .venv/.dev .venv/.java-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.java-lint: java/pom.xml $(shell find java/src) | .venv/.dev
	$(MAVEN) --activate-profiles lint spotless:check test-compile
	@touch $@

format: .venv/.dev
	$(BIN)/ruff format
	$(MAVEN) spotless:apply

docs: .venv/.dev
	$(BIN)/python -m docs.generate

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

.venv/.dev: $(PACKAGE) | $(BIN)/uv
	$(INSTALL) --editable '.[kafka,kubernetes,oracle,postgres]' --group dev
	@touch $@

.venv/.sandbox: $(PACKAGE) | $(BIN)/uv
	$(INSTALL) --editable . --group sandbox
	@touch $@

$(OLDEST)/.dev: $(PACKAGE) | $(BIN)/uv
	$(BIN)/uv venv --allow-existing --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip install --python $(OLDEST)/bin/python --reinstall-package airflow-provider-flinkcdc \
		--editable '.[kafka,kubernetes,oracle,postgres]' --group dev apache-airflow==$(OLDEST_AIRFLOW) $(OLDEST_NEEDS)
	@touch $@
