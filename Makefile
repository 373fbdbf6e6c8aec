PYTHON ?= python3
BIN := .venv/bin
# Each worker runs control planes of its own, and most of a test is waiting for them.
WORKERS ?= 3
PYTEST := $(BIN)/pytest -n $(WORKERS) --dist worksteal

# The tests start Trimtab hundreds of times, and the benchmark must not time its compilation.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test parity chaos packaging promtool lint generate bench binaries clean

demo: binaries
	$(BIN)/python examples/demo.py

test: binaries
	$(PYTEST) --ignore tests/parity --ignore tests/promtool -m "not packaging"

parity: binaries
	$(PYTEST) --manager stock tests/scenarios tests/differences tests/parity
	$(PYTEST) --rbac bootstrap tests/scenarios

chaos: binaries
	$(PYTEST) --long --timeout 900 tests/faults tests/election

packaging: binaries
	$(BIN)/pytest -m packaging tests/process

promtool: binaries
	$(BIN)/pytest tests/promtool

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/installed
	$(BIN)/python -m tests.support.generate

bench: binaries
	$(BIN)/python -m tests.bench

binaries: .venv/installed
	$(BIN)/trimtab sandbox --install-only

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Trimtab needs Python 3.11 or newer: run make PYTHON=/path/to/python")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[sandbox,dev]'
	touch $@

clean:
	rm -rf .venv dist
