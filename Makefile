# Needs only Python 3.11+ and make. `make help` lists the targets; ARGS is passed on to their commands.
PYTHON ?= python3
ARGS ?=
# Each worker runs a control plane of its own, so more than four gain little.
WORKERS ?= auto --maxprocesses 4
BIN := .venv/bin
READY := .venv/.ready
LOWEST := .venv/lowest
# Between them these use every dependency, in about three minutes.
LOWEST_TESTS := tests/cli tests/explain tests/kube tests/plugins/topology/test_hypernodes.py \
	tests/sim/test_replay_files.py e2e/test_daemon.py e2e/test_jobs.py e2e/test_reaching.py

.PHONY: help setup test test-lowest lint demo e2e-kind e2e-image chaos soak bench clients sim constraints

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1:\2/p' Makefile | awk -F: '{ printf "  %-12s %s\n", $$1, $$2 }'

setup: $(READY) ## Make .venv, with muster and its development tools

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("muster needs Python 3.11+: make PYTHON=python3.12 ...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q scheduler plugins
	@touch $@

lint: $(READY) ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint ## Run every check and every test
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal $(ARGS)

test-lowest: ## Test with the lowest version of each dependency that pyproject.toml allows (Python 3.11)
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -n 's/^ *"\([a-z0-9-]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/constraints.txt --editable . \
		hatchling hypothesis psutil pytest pytest-asyncio pytest-xdist
	$(LOWEST)/bin/pytest --numprocesses $(WORKERS) --dist worksteal $(LOWEST_TESTS) $(ARGS)

demo: $(READY) ## Play five classic faults against a real API server
	$(BIN)/muster demo

e2e-kind: $(READY) ## Run the tests of e2e/ on a kind cluster (needs Docker)
	@e2e/kind.sh $(ARGS)

e2e-image: ## Build the image, and run it in a pod on kind's real nodes (needs Docker, kubectl and Helm)
	@e2e/kind-image.sh

chaos: $(READY) ## Run 5,000 jobs while the leader and the API server are killed
	$(BIN)/python -m benchmarks.chaos $(ARGS)

soak: $(READY) ## Pass 100,000 pods through, and look for leaks
	$(BIN)/python -m benchmarks.soak $(ARGS)

bench: $(READY) ## Time muster against kube-scheduler and the API server's own limit
	$(BIN)/python -m benchmarks.compare $(ARGS)

clients: $(READY) ## Test with real clients that are slow to install
	$(BIN)/pytest clients $(ARGS)

sim: $(READY) ## Run 10,000 seeds of the deterministic simulation
	$(BIN)/python -m muster.sim $(ARGS)

constraints: ## Pin every dependency to the version in .venv
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt
