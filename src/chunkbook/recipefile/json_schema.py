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
    _sort_alternatives(schema)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _sort_alternatives(node: Any) -> None:
    """Versions of msgspec list the members of a union in different orders."""
    if isinstance(node, dict):
        for child in node.values():
            _sort_alternatives(child)
        if "anyOf" in node:
            for alternative in node["anyOf"]:
                _sort_alternatives(alternative)
            node["anyOf"].sort(key=json.dumps)


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
