site_name: chunkbook
site_description: Open thousands of netCDF, HDF5, GeoTIFF or GRIB files as one dataset, without copying them.
site_dir: build/site
strict: true
use_directory_urls: false
exclude_docs: |
  *.py
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
hooks:
  - docs/reference/commands.py
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            members_order: source
            separate_signature: true
            filters: ["!^_"]
nav:
  - Start:
      - index.md
      - tutorial.md
      - guides/migrating.md
  - Guides for your data:
      - guides/daily-archive.md
      - guides/cmip.md
      - guides/model-trees.md
      - guides/wrf.md
      - guides/grib-forecast.md
      - guides/forecasts.md
      - guides/geotiff-to-zarr.md
      - guides/scenes.md
      - guides/aggregations.md
  - Build a recipe:
      - building.md
      - labels.md
      - mending.md
      - overlaps.md
      - specs.md
      - editing.md
  - Build from servers and catalogues:
      - remote.md
      - logins.md
      - buckets.md
      - stac.md
      - importing.md
  - Read and look:
      - reading.md
      - viewing.md
      - extracting.md
      - r.md
  - Share and convert:
      - exporting.md
      - serving.md
      - converting.md
  - Keep it current:
      - guides/keeping-current.md
      - updating.md
  - Reference:
      - reference/commands.md
      - Python:
          - reference/functions.md
          - reference/recipe.md
          - reference/results.md
          - reference/errors.md
      - Source formats:
          - sources.md
          - sources/netcdf.md
          - sources/tiff.md
          - sources/grib.md
          - sources/hdf4.md
          - sources/fits.md
          - sources/envi.md
          - sources/dmrpp.md
      - axes.md
      - meaning.md
      - errors.md
      - limits.md
      - benchmarks.md
  - Work on chunkbook:
      - plugins.md
      - reference/plugin.md
      - architecture.md
      - fuzzing.md
      - format.md
      - codecs.md
