PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint docs

demo: .venv/.has-demo
	$(BIN)/nearwise compare digits --overwrite

test: .venv/.has-test
	$(BIN)/pytest --numprocesses 2

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.has-docs
	$(BIN)/mkdocs build --strict

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "nearwise needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".$(if $(filter demo,$*),,[$*])"
	touch $@
