PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo docs golden run test lint

run: .venv/.run
	$(BIN)/agentcol run $(ARGS)

demo: .venv/.run
	$(BIN)/agentcol demo $(ARGS)

# Without bytecode files, each of the many commands that the tests start would compile the source anew.
test: .venv/.test
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n 3 --dist worksteal $(ARGS)

golden: .venv/.test
	REWRITE_GOLDEN=1 $(BIN)/pytest -q -n auto tests/test_golden.py $(ARGS)

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

docs: .venv/.run
	$(BIN)/python -m agentcol.collector.config.reference docs/configuration-reference.md

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@ .venv/.run

include $(wildcard benchmarks/*.mk tests/*/*.mk tests/interop/*/*.mk)
