PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

TOOLS = build/tools

.PHONY: demo test lint format bench s3 readers clean

demo: $(VENV)/.demo
	$(BIN)/python examples/write_sample.py build/demo/sst
	$(BIN)/chunkbook build 'build/demo/sst/*.nc' -o build/demo/sst.recipe --overwrite
	$(BIN)/chunkbook info build/demo/sst.recipe
	$(BIN)/python -c "import xarray; print(xarray.open_dataset('build/demo/sst.recipe').sst.sel(lat=0, lon=180, method='nearest').load())"

test: lint
	PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" $(BIN)/pytest -q

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(VENV)/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(WORKLOADS)

# An S3 server for the tests. Without one they skip writing to an object store.
s3: $(TOOLS)/bin/minio

$(TOOLS)/bin/minio:
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(TOOLS)" --channel conda-forge minio-server

# GDAL, and R with stars and terra. Without them the tests skip reading exports back through these.
readers: build/readers/bin/Rscript

build/readers/bin/Rscript:
	micromamba create --yes --quiet --prefix "$(CURDIR)/build/readers" --channel conda-forge \
		'gdal>=3.12' libgdal-netcdf libgdal-hdf5 libgdal-arrow-parquet r-stars r-terra

clean:
	rm -rf build $(VENV)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp file per extra, so that each target installs only what it needs.
$(VENV)/.demo $(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
