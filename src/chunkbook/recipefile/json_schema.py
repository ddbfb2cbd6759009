"""The JSON Schema of recipe.json. Running this module prints docs/recipe.schema.json."""

import json
from typing import Any

import msgspec

from chunkbook.recipefile.schema import RecipeSpec


def json_schema() -> dict[str, Any]:
    """Return the schema of the structs, with the rules between keys that their types cannot state."""
    schema = msgspec.json.schema(RecipeSpec)
    definitions = schema["$defs"]
    definitions["VariableSpec"]["oneOf"] = [
        {"required": ["values"]},
        {"required": ["pieces", "layouts", "unpack", "gaps", "blocks"]},
    ]
    definitions["TypedValueSpec"]["oneOf"] = [{"required": ["value"]}, {"required": ["base64"]}]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
