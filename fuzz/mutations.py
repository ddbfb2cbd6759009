"""Changes that leave most of a file readable. Blind ones mostly shift every offset, or break the syntax."""

import json
import re
from functools import lru_cache

_NUMBERS = [
    0, 1, 2, 3, 7, 255, 256, 65535, 10**6, 2**24, 10**8, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**62, 2**63, -1, -2,
]  # fmt: skip
_ODD_VALUES = [
    None, True, "", "x", "/", "\0", "\ud800", "\x1b[2J<script>", 0.5, 1e300, [], {}, [[]], [0], ["x"], 10**30,
]  # fmt: skip
_NUMBER = re.compile(rb"-?\d+(\.\d+)?")
_WORD = re.compile(rb"\w+")
_SHARE_CUT_SHORT = 0.03


def mutated(data, rng):
    """Return the bytes cut short, or with a few of their fields changed."""
    if not data or rng.random() < _SHARE_CUT_SHORT:
        return data[: rng.randrange(len(data) + 1)]
    if data.startswith(b"{"):
        try:
            return _change_document(json.loads(data), rng)
        except (ValueError, RecursionError):
            pass  # it is no JSON, so it is changed as text
    is_text = b"\0" not in data[:1024]
    for _ in range(rng.choice([1, 1, 2, 4])):
        change = _change_word if is_text and rng.random() < 0.9 else _change_field
        data = change(data, rng)
    return data


def _change_field(data, rng):
    if not data:
        return data
    offset = _offset_of_a_field(data, rng)
    width = rng.choice([1, 1, 2, 4, 8])
    choice = rng.random()
    if choice < 0.5:
        number = rng.choice(_NUMBERS) % 256**width
        new = number.to_bytes(width, rng.choice(["big", "little"]))
    elif choice < 0.65:  # another field's value, which makes loops out of addresses
        other = rng.randrange(len(data))
        new = data[other : other + width]
    else:
        bit = 1 << rng.randrange(8)
        new = bytes([data[offset] ^ bit])
    changed = data[:offset] + new + data[offset + len(new) :]
    return changed[: len(data)]


def _offset_of_a_field(data, rng):
    """Padding is most of some files, and fields lie near bytes that are not 0."""
    for _ in range(32):
        offset = rng.randrange(len(data))
        if data[offset]:
            break
    offset += rng.choice([0, 0, 0, -3, -1, 1, 2, 4])
    return min(max(offset, 0), len(data) - 1)


def _change_word(data, rng):
    pattern = rng.choice([_NUMBER, _NUMBER, _WORD])
    matches = _matches(pattern, data)
    if not matches:
        return data
    start, end = rng.choice(matches).span()
    new = str(rng.choice(_NUMBERS)).encode() if pattern is _NUMBER else rng.choice(matches).group()
    # FITS cards have a fixed width, which the spaces before a value give room to keep.
    growth = len(new) - (end - start)
    if growth > 0 and data.endswith(b" " * (growth + 1), 0, start):
        start -= growth
    if data.endswith(b" ", 0, start):
        new = new.rjust(end - start)
    return data[:start] + new + data[end:]


@lru_cache(64)
def _matches(pattern, data):
    return list(pattern.finditer(data))


def _change_document(document, rng):
    places = _places(document)
    count = min(rng.choice([1, 1, 2]), len(places))
    for parent, key in rng.sample(places, count):
        if isinstance(parent, dict) and rng.random() < 0.1:
            parent[rng.choice(["x", f"{key}/x", ""])] = parent.pop(key)
        else:
            parent[key] = _another_value(parent[key], rng)
    return json.dumps(document).encode()


def _another_value(old, rng):
    choice = rng.random()
    if isinstance(old, int) and choice < 0.7:
        return rng.choice(_NUMBERS)
    if isinstance(old, str) and choice < 0.5:
        return mutated(old.encode(errors="replace"), rng).decode(errors="replace")
    if isinstance(old, list) and choice < 0.5:
        return rng.choice([old[1:], old + old[:1]])
    return rng.choice(_ODD_VALUES)


def _places(parent):
    """Return the list or object that holds each value of a document, and the value's key there."""
    places = []
    for key in parent if isinstance(parent, dict) else range(len(parent)):
        places.append((parent, key))
        if isinstance(parent[key], dict | list):
            places += _places(parent[key])
    return places
