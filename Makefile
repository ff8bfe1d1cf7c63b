PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install serve-demo

demo: .venv/.installed
	@$(BIN)/owner-router route examples/arm.log --job "pull / unittest-arm / linux-job"

test: install
	$(BIN)/pytest --numprocesses auto

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

serve-demo: install
	$(BIN)/python -m examples.serve_demo

install: .venv/.installed-dev

# pip compiles no bytecode for an editable install, and without it start-up takes twice as long
# wherever Python may not write its own.
.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q router
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[server,dev]'
	@touch $@
