# Every target sets up what it needs, in .venv. Python 3.11 or later must be installed.
PYTHON ?= python3
# The tests mostly wait for servers, so more processes than cores pay off.
JOBS ?= 4

BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: help demo test lint soak up bench generate pins

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-9s %s\n", $$1, $$2 }' Makefile

demo: .venv/has-headrace ## Run the room join from a file, with no services
	$(BIN)/headrace run topologies/rooms/topology.sql --input topologies/rooms/events.jsonl

test: .venv/has-dev ## Run the tests, on real services
	$(BIN)/python -m stack install
	@# The tests start hundreds of commands, which PYTHONDONTWRITEBYTECODE would have each compile the source anew.
	$(BIN)/python -m compileall -q workers stack
	$(BIN)/pytest --numprocesses $(JOBS) --dist loadfile --durations 15 $(ARGS)

lint: .venv/has-dev ## Check style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/has-dev ## Run the long tests
	$(BIN)/python -m stack install
	$(BIN)/pytest -m soak --timeout 0 $(ARGS)

up: .venv/has-dev ## Start Kafka, Redis, Prometheus, workers and sample events, without Docker
	$(BIN)/python -m stack install java mvn redis-server prometheus
	$(BIN)/python -m stack up $(ARGS)

bench: .venv/has-dev ## Time Headrace against its peers
	$(BIN)/python -m stack install java javac mvn redis-server
	$(BIN)/python -m bench $(ARGS)

generate: .venv/has-dev ## Rewrite the dashboards and the metrics page from their sources
	$(BIN)/python -m monitoring.generate

pins: ## Rewrite constraints.txt with the newest versions that fit. Set PYTHON to the oldest 3.11 at hand
	$(PYTHON) -m venv --clear target/pins
	target/pins/bin/pip install --quiet --editable '.[dev]'
	target/pins/bin/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-headrace: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	@touch $@
