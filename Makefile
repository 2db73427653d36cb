# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: run test test-stores servers lint bench fuzz docs weights

run: .venv/run.ready
	$(BIN)/memory-lab $(ARGS)

# Two workers; ARGS="-n 0" runs in one process.
test: .venv/dev.ready
	$(BIN)/python -m pytest -n 2 --dist loadgroup $(ARGS)

# Real servers: all of them, or those in STORES="redis mongodb". Each of two workers has one up.
test-stores: .venv/dev.ready
	STORES="$(or $(STORES),all)" $(BIN)/python -m pytest tests/servers -m server \
		-n 2 --dist loadgroup $(ARGS)

servers: .venv/dev.ready
	$(BIN)/python -m tests.servers --install $(or $(STORES),all)

lint: .venv/dev.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: .venv/bench.ready
	$(BIN)/python -m benchmarks $(ARGS)

fuzz: .venv/dev.ready
	$(BIN)/python -m pip install --quiet --disable-pip-version-check atheris
	$(BIN)/python -m tests.fuzz $(ARGS)

docs: .venv/run.ready
	$(BIN)/python docs/policy_reference.py
	$(BIN)/python docs/command_reference.py

weights: .venv/run.ready
	$(BIN)/python -m training.fit

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Memory Lab needs Python 3.11 or later: name one, as in make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/run.ready: .venv/pyvenv.cfg requirements.txt pyproject.toml
	@echo "Installing into .venv, which takes a minute or two the first time."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e .
	@touch $@

.venv/dev.ready: .venv/pyvenv.cfg requirements.txt pyproject.toml
	@echo "Installing into .venv, which takes a minute or two the first time."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e ".[dev]"
	@touch $@ .venv/run.ready

.venv/bench.ready: .venv/dev.ready
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e ".[bench]"
	@touch $@
