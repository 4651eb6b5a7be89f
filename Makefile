# `make demo` and `make test` need only Python 3.11+ and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
HEPCLASS := $(BIN)/hepclass

# The analysis that the stage targets drive: make roc CONFIG=configs/magic.yaml
CONFIG ?= configs/demo.yaml
OUT ?= results/$(basename $(notdir $(CONFIG)))
FLAGS ?=

STAGES := split train validate cv roc explain significance report
.PHONY: demo test test-slow test-root test-oldest lint bench $(STAGES)

demo: $(VENV)/.runs
	$(HEPCLASS) run configs/demo.yaml

test: $(VENV)/.tests
	$(BIN)/pytest -q -n auto --dist loadfile

test-slow: $(VENV)/.tests
	$(BIN)/pytest -q -m slow

# ROOT comes from conda-forge, unless ROOT_PREFIX names an installation.
ROOT_PREFIX ?= .root
test-root: $(VENV)/.tests $(ROOT_PREFIX)/bin/root
	micromamba run -p $(abspath $(ROOT_PREFIX)) $(abspath $(BIN))/pytest -q -m root

# The lowest versions that pyproject.toml allows, with whatever test tools fit them.
OLDEST ?= .venv-oldest
TESTS ?=
UV := VIRTUAL_ENV=$(abspath $(OLDEST)) $(OLDEST)/bin/uv --system-certs pip
test-oldest: $(OLDEST)/.tests
	$(OLDEST)/bin/pytest -q -n auto --dist loadfile $(TESTS)

lint: $(VENV)/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Hours, on a machine that does nothing else. One of them: make bench BENCHMARKS=scoring
# Each leaves its tables in results/tables, and is run again only when the code has changed.
BENCHMARKS ?= start_up end_to_end scoring reading auc fitting systematics peak_fit explain \
    shaped_models flatness reweighting scale auto scans discriminant coverage variations limits peaks
bench: $(VENV)/.benchmarks
	for name in $(BENCHMARKS); do $(MAKE) -s results/tables/$$name.md || exit; done

results/tables/%.md: $(shell find hepclass benchmarks -name '*.py')
	mkdir -p $(@D)
	echo "$*"
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE ROOT_PREFIX=$(ROOT_PREFIX) \
	    $(BIN)/python -m benchmarks.$* > $@.part
	mv $@.part $@
	cat $@

# hepclass knows what each result was made from, so these redo only what is out of date.
train: split
validate roc explain significance: train
cv: split
report: validate roc significance
$(STAGES): $(VENV)/.runs
	$(HEPCLASS) $@ $(CONFIG) -o $(OUT) $(FLAGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.tests: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.runs

$(VENV)/.benchmarks: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	touch $@ $(VENV)/.tests $(VENV)/.runs

$(OLDEST)/.tests: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet "uv>=0.11"
	$(UV) compile --quiet --resolution lowest-direct --extra search --extra dask --extra onnx \
	    --output-file $(OLDEST)/lowest.txt pyproject.toml
	$(UV) install --quiet --constraints $(OLDEST)/lowest.txt --editable ".[dev]"
	touch $@

$(ROOT_PREFIX)/bin/root:
	micromamba create --yes --prefix $(abspath $(ROOT_PREFIX)) --channel conda-forge root_base
