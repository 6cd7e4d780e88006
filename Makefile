PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Compiling only what gets imported is much quicker than compiling every package, provided that it is kept.
unexport PYTHONDONTWRITEBYTECODE
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal
# These use a project only to reach a page or to read files, so they are not run again on PostgreSQL.
NOT_ABOUT_SQL := tests/ui tests/imaging tests/workflows/sources tests/workflows/importing/test_other_tools.py

.PHONY: demo test test-quick test-lowest lint

demo: $(VENV)/installed
	$(BIN)/medssl demo

test: $(VENV)/installed-dev
	$(PYTEST)
	$(PYTEST) --postgres -m "not heavy" $(addprefix --ignore ,$(NOT_ABOUT_SQL)) tests

test-quick: $(VENV)/installed-dev
	$(PYTEST) -m quick

# The oldest version of each dependency that pyproject.toml allows. Give it the oldest Python too, as PYTHON.
test-lowest:
	pins="$$($(PYTHON) .ci/lowest.py)" && $(MAKE) test VENV=.venv-lowest PINS="$$pins"

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --no-compile -e '.[dev,pretrained]' $(PINS)
	touch $@ $(VENV)/installed
