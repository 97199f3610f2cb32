# Needs only Python 3.11 to 3.13 and make. Everything is installed into $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/python -m pip install --disable-pip-version-check --no-compile -c constraints.txt
# pip compiles nothing, so the first import must keep its bytecode, or every process compiles anew.
unexport PYTHONDONTWRITEBYTECODE
# Benchmarks borrow the tests' rig.
BENCHMARK := PYTHONPATH=tests $(BIN)/python
# The other brokers are installed here, where tests/rig/other_brokers.py looks for them.
BROKERS := .brokers
BROKER_TESTS := tests/agent/service/mqtt tests/agent/commission/test_check.py
MOSQUITTO_TESTS := $(BROKER_TESTS) tests/deploy/test_brokers.py tests/deploy/test_clock_step.py
PYTEST := $(BIN)/pytest -n 2 --dist loadfile --ignore tests/shipping
BROKER_PYTEST := $(BIN)/pytest -n 2 --dist worksteal $(ARGS)

.PHONY: help demo test test-slow test-brokers test-aedes test-shipping lint format accuracy papers bench surge-network simulate soak endurance archive dashboards constraints

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile

demo: $(VENV)/.train ## simulate two longwalls, train, and watch real agents warn
	$(BIN)/firedamp demo $(ARGS)

test: $(VENV)/.dev ## run the tests; those that lack a tool or the real data skip
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: $(VENV)/.dev ## the few long tests, such as a whole mine and a retraining; CI runs only some
	$(PYTEST) -m slow $(ARGS)

test-brokers: test-aedes $(BROKERS)/mosquitto-2.0.20 $(BROKERS)/rabbitmq ## test on two Mosquittos, RabbitMQ and aedes (needs micromamba, npm)
	$(BROKER_PYTEST) $(MOSQUITTO_TESTS)
	PATH="$(abspath $(BROKERS))/mosquitto-2.0.20/sbin:$$PATH" $(BROKER_PYTEST) $(MOSQUITTO_TESTS)
	$(BROKER_PYTEST) -n 0 --broker rabbitmq $(BROKER_TESTS)

test-aedes: $(VENV)/.dev $(BROKERS)/aedes/node_modules ## the part of test-brokers that CI adds to test (needs npm)
	$(BROKER_PYTEST) --broker aedes $(BROKER_TESTS)

test-shipping: $(VENV)/.dev ## build and run the image, the wheel and the ARM archive (Debian, root)
	$(BIN)/pytest -n 2 --dist loadfile tests/shipping $(ARGS)

lint: $(VENV)/.dev ## ruff, strict mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff format .

accuracy: $(VENV)/.dev ## reproduce docs/accuracy.md (needs FIREDAMP_DATA)
	$(BENCHMARK) benchmarks/accuracy.py $(ARGS)

papers: $(VENV)/.dev ## reproduce docs/papers.md (needs FIREDAMP_DATA)
	$(BENCHMARK) benchmarks/papers.py $(ARGS)
	$(BENCHMARK) benchmarks/estimates.py

bench: $(VENV)/.bench ## reproduce docs/performance.md
	$(BENCHMARK) benchmarks/bench.py $(ARGS)

surge-network: $(VENV)/.train ## train the shipped surge network again, on simulated air (3 minutes)
	$(BIN)/python -m firedamp_trainer.pretraining

simulate: $(VENV)/.dev ## check the alarms against the truth in 100,000 simulated hours
	$(BENCHMARK) benchmarks/simulate.py $(ARGS)

soak: $(VENV)/.dev ## kill the agent and the broker many times, and count what is lost
	$(BENCHMARK) benchmarks/soak.py $(ARGS)

endurance: $(VENV)/.dev ## measure growth in memory, and the bytes written a day
	$(BENCHMARK) benchmarks/endurance.py $(ARGS)

archive: $(BIN)/python ## build the offline archive for an ARM gateway, in dist/
	PYTHON=$(BIN)/python deploy/archive/build.sh

dashboards: $(VENV)/.dev ## generate the Grafana dashboards again
	$(BIN)/python deploy/grafana/generate.py

constraints: $(BIN)/python ## pin what pyproject.toml has gained
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --universal --fork-strategy fewest \
		--python-version 3.11 --no-header --no-annotate -o constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(BROKERS)/mosquitto-2.0.20:
	micromamba create -q -y -p $(abspath $@) -c conda-forge mosquitto=2.0.20

$(BROKERS)/rabbitmq:
	micromamba create -q -y -p $(abspath $@) -c conda-forge rabbitmq-server=4.2

# aedes 1 needs a newer Node.js than Debian 12 has.
$(BROKERS)/aedes/node_modules:
	mkdir -p $(@D)
	echo '{"private": true}' > $(@D)/package.json
	cd $(@D) && npm install --no-package-lock --no-audit --no-fund --ignore-scripts aedes@0.51.3

# One stamp for each extra of pyproject.toml.
$(VENV)/.train $(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -q -e ".[$*]"
	touch $@
