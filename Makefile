PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

TOOLS = build/tools
CONDA = micromamba create --yes --quiet --channel conda-forge --prefix
# The newest Python for which the tests' reference libraries have wheels.
NEWEST ?= 3.14

.PHONY: demo test lint pytest test-newest fuzz installs format bench s3 readers clean

demo: $(VENV)/.demo
	$(BIN)/python examples/write_sample.py build/demo/sst
	$(BIN)/chunkbook build 'build/demo/sst/*.nc' -o build/demo/sst.recipe --overwrite
	$(BIN)/chunkbook info build/demo/sst.recipe
	$(BIN)/python -c "import xarray; print(xarray.open_dataset('build/demo/sst.recipe').sst.sel(lat=0, lon=180, method='nearest').load())"

test: lint pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

pytest: $(VENV)/.dev
	PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

# It gets other versions of zarr and Icechunk than Python 3.11 does.
test-newest: build/python-$(NEWEST)/bin/python
	$(MAKE) pytest PYTHON=$< VENV=build/venv-$(NEWEST)

fuzz: $(VENV)/.fuzz
	$(BIN)/python fuzz/run.py --ci

installs: $(VENV)/.demo build/python-latest/bin/python
	$(BIN)/python tests/check_install.py $(PYTHON) git
	$(BIN)/python tests/check_install.py build/python-latest/bin/python wheel

format: $(VENV)/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(WORKLOADS)

# An S3 server. Without one the tests skip object stores.
s3: $(TOOLS)/bin/minio

$(TOOLS)/bin/minio:
	$(CONDA) "$(CURDIR)/$(TOOLS)" minio-server

# GDAL, and R with stars and terra. Without them the tests skip reading exports back through these.
readers: build/readers/bin/Rscript

build/readers/bin/Rscript:
	$(CONDA) "$(CURDIR)/build/readers" 'gdal>=3.12' libgdal-netcdf libgdal-hdf5 libgdal-arrow-parquet r-stars r-terra

build/python-%/bin/python:
	$(CONDA) "$(CURDIR)/build/python-$*" $(if $(filter latest,$*),python,python=$*)

clean:
	rm -rf build $(VENV)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp file per extra, so that each target installs only what it needs.
$(VENV)/.demo $(VENV)/.dev $(VENV)/.fuzz $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
