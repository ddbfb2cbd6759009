"""Reading and changing the members of a saved recipe, without chunkbook."""

import json
import zipfile


def read_member(path, member):
    with zipfile.ZipFile(path) as archive:
        return archive.read(member)


def read_document(path):
    return json.loads(read_member(path, "recipe.json"))


def rewrite_member(path, member, change):
    """Replace a member's bytes by `change(bytes)`, with a right checksum."""
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as new:
        for name, data in members.items():
            new.writestr(name, data)


def rewrite_document(path, change):
    """`change` gets the JSON values of recipe.json, and changes them in place."""
    document = read_document(path)
    change(document)
    rewrite_member(path, "recipe.json", lambda _: json.dumps(document))
