PYTHON ?= python3
BIN := .venv/bin
# Compiling only what gets imported is much quicker than compiling every package, provided that it is kept.
unexport PYTHONDONTWRITEBYTECODE
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal
# pyproject.toml says what each marker means.
SLOW := heavy or processes or browser or real_data or simulations

.PHONY: demo test test-quick lint

demo: .venv/installed
	$(BIN)/medssl demo

test: .venv/installed-dev
	$(PYTEST)
	$(PYTEST) --postgres -m "not heavy" --ignore tests/ui --ignore tests/imaging tests

test-quick: .venv/installed-dev
	$(PYTEST) -m "smoke or not ($(SLOW))"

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
