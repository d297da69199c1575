# Every recipe is a plain command; the README gives them for Windows and conda.
PYTHON ?= python$(shell cat .python-version)
RUN := .venv/bin/python -m

.PHONY: all book quick test lint bench

all: .venv/installed
	$(RUN) genepanel demo
	$(RUN) genepanel book

book: .venv/installed
	$(RUN) genepanel book

quick: .venv/installed
	$(RUN) pytest -n 2 --dist loadscope -m "not slow"

test: .venv/installed
	$(RUN) pytest -n 2 --dist loadscope

lint: .venv/installed
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	.venv/bin/lint-imports --no-logo

# The peers get an environment of their own.
bench:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet -c constraints.txt -e ".[book,test]" -r benchmarks/requirements.txt
	.venv-peers/bin/python -m benchmarks

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(RUN) pip install --quiet -c constraints.txt -e ".[book,test]"
	touch $@
