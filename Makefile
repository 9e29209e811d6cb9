PYTHON ?= python3
BIN := .venv/bin
PACKAGES := cli config dicom_sr plugin training worker
BENCHMARKS := receiving reading total_body scores segmentation starter

.PHONY: install demo test check bench

install: .venv/installed

.venv/installed: setup.cfg
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "petpacs needs Python 3.11 or newer: run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/petpacs demo

# One thread each, because torch's idle threads spin and would starve the other tests.
# xdist would leave the files with few tests, which are the slowest, until last.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile \
		--no-loadscope-reorder $(PYTEST_FLAGS)

check: install build/tree/petpacs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --package petpacs
	$(BIN)/lint-imports --no-logo

bench: install
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; done

# mypy cannot follow setup.cfg's package_dir, so it reads the folders through links.
build/tree/petpacs:
	mkdir -p $@
	for package in $(PACKAGES); do ln -s ../../../$$package $@/$$package; done
