"""Validating STAC documents with pystac, from the schemas that it and PROJ ship. Nothing is fetched."""

import json
from pathlib import Path

import pyproj
import pystac
from pystac.validation import JsonSchemaSTACValidator, validate_dict

DATACUBE = "https://stac-extensions.github.io/datacube/v2.2.0/schema.json"
SCHEMA_FILES = {
    DATACUBE: Path(pystac.__file__).parent / "extensions/json-schema/datacube/v2.2.0.json",
    "https://proj.org/schemas/v0.4/projjson.schema.json": Path(pyproj.datadir.get_data_dir(), "projjson.schema.json"),
}


def assert_valid_stac(*files):
    validator = JsonSchemaSTACValidator(allow_list=[])
    for address, path in SCHEMA_FILES.items():
        validator.schema_cache[address] = json.loads(path.read_text(encoding="utf-8"))
    for file in files:
        assert DATACUBE in validate_dict(json.loads(Path(file).read_text()), validator=validator)
