PYTHON ?= python3
BIN := .venv/bin
# Compiling only what gets imported is much quicker than compiling every package, provided that it is kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/medssl demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal --postgres -m "not heavy" tests/workflows tests/store tests/worker tests/formats

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --no-compile -e '.[dev,pretrained]'
	touch $@ .venv/installed
