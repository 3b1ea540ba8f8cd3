PYTHON ?= python3
BIN := .venv/bin
# Most Kafka tests only wait, so more processes than cores pay off.
JOBS ?= 4
BENCHMARKS ?= slide

.PHONY: demo install test kafka lint bench

demo: install  ## Watch the worker mine a drifting shop, on an embedded broker
	$(BIN)/panewise demo $(ARGS)

install: .venv/.installed  ## Install panewise into .venv

test: .venv/.installed-dev  ## Run the tests. ARGS go to pytest
	$(BIN)/pytest -n $(JOBS) --dist worksteal $(ARGS)

kafka: install  ## Run Apache Kafka on 127.0.0.1:9092. Needs Java 17 and Maven
	$(BIN)/python -m deploy.kafka $(ARGS)

lint: .venv/.installed-dev  ## Check style, types and import directions
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-bench  ## Run benchmarks, as in: make bench BENCHMARKS="slide pipeline"
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name $(ARGS) || exit; done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ .venv/.installed
