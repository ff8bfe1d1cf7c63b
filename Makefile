PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest

.PHONY: demo test test-slow test-lowest lint install lock serve-demo

demo: .venv/.installed
	@$(BIN)/owner-router route examples/arm.log --job "pull / unittest-arm / linux-job"

# Without saved bytecode each worker, and each command that a test starts, compiles the source anew.
unexport PYTHONDONTWRITEBYTECODE

test: install
	$(BIN)/pytest --numprocesses auto --dist worksteal -m "not slow"

# Random faults over HTTP, servers as real processes, PostgreSQL, Chromium and act. Most of these
# wait more than they work.
test-slow: install
	$(BIN)/pytest --numprocesses 4 --dist worksteal -m slow

# The quicker tests, with the oldest release of each dependency that pyproject.toml allows.
test-lowest: install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --compile-bytecode \
		--resolution lowest-direct --only-binary :all: --requirement pyproject.toml --extra server
	$(BIN)/uv pip install --quiet --python $(LOWEST) --compile-bytecode \
		--editable . hypothesis jsonschema playwright pytest pytest-xdist
	$(LOWEST)/bin/pytest --numprocesses auto -m "not slow" tests/rules tests/inputs tests/local \
		tests/services tests/server/test_requests.py tests/server/test_buttons.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

serve-demo: install
	$(BIN)/python -m examples.serve_demo

# The Action's packages. This keeps the versions that still fit; `make lock UPGRADE=1` renews all.
LOCK := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --only-binary :all: \
	--generate-hashes --no-annotate --custom-compile-command "make lock" $(if $(UPGRADE),--upgrade)
lock: install
	$(LOCK) pyproject.toml --output-file action/requirements.txt
	echo uv | $(LOCK) - --output-file action/installer.txt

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
