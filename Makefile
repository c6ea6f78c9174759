PYTHON ?= python3
BIN := .venv/bin
INSTALL = PYTHONWARNINGS=ignore $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: demo test test-slow test-all replay lint bench cuda bytecode

demo: .venv/has-streamlang bytecode
	$(BIN)/python -c 'from streamlang.apps.route.example import *; write_demo(".venv/demo")'
	$(BIN)/streamlang compare route .venv/demo/table.txt .venv/demo/addresses.txt --method scan \
		--backend imagine,native --nodes 1,2,4 --strategy pipelined,parallel

test: .venv/has-test bytecode
	$(BIN)/python -m pytest --quiet --numprocesses auto

test-slow: .venv/has-test bytecode
	$(BIN)/python -m pytest --quiet --numprocesses auto --all -m slow

test-all: .venv/has-test bytecode
	$(BIN)/python -m pytest --quiet --numprocesses auto --all

# Whether the working tree generates the same code as BASE.
BASE ?= HEAD
replay: .venv/has-test
	$(BIN)/python tests/replay.py $(BASE)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict streamlang backends apps tests/support/typed_usage.py

bench: .venv/has-bench bytecode
	$(BIN)/streamlang bench

# The whole check of the cuda backend. Its first step fails where there is no card.
cuda: .venv/has-test bytecode
	$(BIN)/streamlang run route --backend cuda --output /dev/null
	STREAMLANG_SEEDS=0:100 $(BIN)/python -m pytest --quiet --all tests/backends/cuda -k real
	STREAMLANG_TEST_BACKEND=cuda $(BIN)/python -m pytest --quiet tests/lang tests/runtime/test_faults.py
	$(BIN)/streamlang bench cuda

# Start-up is slow where Python is told not to write bytecode itself.
bytecode: .venv/has-streamlang
	@$(BIN)/python -m compileall -q streamlang backends apps

.venv/has-streamlang: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) .
	@touch $@

.venv/has-%: .venv/has-streamlang
	$(INSTALL) '.[$*]'
	@touch $@
