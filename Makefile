PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo
BENCHMARKS ?= core footprint gradients compiled motion series kinematics learning files evaluation sensors calibration graphs audit features explorer survey soak accuracy

.PHONY: demo test lint docs serve bench

demo: .venv/.has-core
	$(BIN)/python examples/tour.py
	$(BIN)/chasles convert --from euler-zyx-intrinsic --to wxyz --degrees 60 30 45
	mkdir -p $(DEMO)
	$(BIN)/chasles convert examples/sample.tum $(DEMO)/angles.csv --to euler-zyx-intrinsic --degrees --force
	$(BIN)/chasles resample examples/sample.tum $(DEMO)/even.tum --rate 100 --method cubic --force
	$(BIN)/python examples/simulate.py mistake --folder $(DEMO)
	@# The audit exits with 1 when it finds an error, as it must here.
	$(BIN)/chasles audit $(DEMO)/faulty.tum --reference $(DEMO)/truth.tum --fix $(DEMO)/repaired.tum --force; test $$? -eq 1

test: lint docs
	$(BIN)/pytest -q -n auto --maxprocesses 8

lint: .venv/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check --quiet
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: .venv/.has-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

serve: .venv/.has-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs serve

bench: .venv/.has-bench
	@# pip has done the same for the peers, and it shows in the time that a process takes to start.
	$(BIN)/python -m compileall -q src
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; done

.venv/.has-%: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	touch $@
