PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PACKAGES := recordings simulator diagnosis learners benchmarks cli

.PHONY: demo test lint types bench

demo: .venv/installed
	$(BIN)/statorbench run quickstart

test: lint types
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

# mypy can't read setuptools' folder mapping, so it gets a tree of links in the installed shape.
types: .venv/installed-dev
	mkdir -p .venv/typed/statorbench
	for package in $(PACKAGES); do ln -sfn $(CURDIR)/$$package .venv/typed/statorbench/$$package; done
	cd .venv/typed && $(BIN)/mypy --config-file $(CURDIR)/pyproject.toml -p statorbench

bench: .venv/installed-dev
	$(BIN)/pytest tests/speed --benchmark-columns=median,iqr,rounds

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/installed: constraints.txt | .venv/bin/pip
	$(BIN)/pip install --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: constraints.txt | .venv/bin/pip
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@ .venv/installed
