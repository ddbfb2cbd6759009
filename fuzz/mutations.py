"""Changes that leave most of a file readable. Blind ones mostly shift every offset, or break the syntax."""

import json
import re

NUMBERS = [
    0,
    1,
    2,
    3,
    7,
    255,
    256,
    65535,
    10**6,
    2**24,
    10**8,
    2**31 - 1,
    2**31,
    2**32 - 1,
    2**40,
    2**62,
    2**63,
    -1,
    -2,
]
ODD_VALUES = [None, True, "", "x", "/", "\0", "\ud800", "\x1b[2J<script>", 0.5, 1e300, [], {}, [[]], [0], ["x"], 10**30]
_NUMBER, _WORD = re.compile(rb"-?\d+(\.\d+)?"), re.compile(rb"\w+")


def mutated(data, rng):
    if data.startswith(b"{"):
        try:
            return _document(json.loads(data), rng)
        except (ValueError, RecursionError):
            pass
    is_text = b"\0" not in data[:1024]
    for _ in range(rng.choice([1, 1, 2, 4])):
        data = _text(data, rng) if is_text and rng.random() < 0.9 else _binary(data, rng)
    return data


def _binary(data, rng):
    if not data or rng.random() < 0.01:
        return data[: rng.randrange(len(data) + 1)]
    # Padding is most of some files, and fields lie near bytes that are not 0.
    at = next((at for at in [rng.randrange(len(data)) for _ in range(32)] if data[at]), 0)
    at, width, choice = max(at + rng.choice([0, 0, 0, -3, -1, 1, 2, 4]), 0), rng.choice([1, 1, 2, 4, 8]), rng.random()
    if choice < 0.5:
        new = (rng.choice(NUMBERS) % 256**width).to_bytes(width, rng.choice(["big", "little"]))
    elif choice < 0.65:  # another field's value, which makes loops out of addresses
        new = data[rng.randrange(len(data)) :][:width]
    else:
        new = bytes([byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1]])
    return (data[:at] + new + data[at + len(new) :])[: len(data)]


def _text(data, rng):
    pattern = rng.choice([_NUMBER, _NUMBER, _WORD])
    if not (found := list(pattern.finditer(data))):
        return data
    start, end = rng.choice(found).span()
    new = str(rng.choice(NUMBERS)).encode() if pattern is _NUMBER else rng.choice(found)[0]
    # FITS cards have a fixed width, which the spaces before a value give room to keep.
    if len(new) > end - start and data[:start].endswith(b" " * (len(new) - (end - start) + 1)):
        start = end - len(new)
    return data[:start] + (new.rjust(end - start) if data[start - 1 : start] == b" " else new) + data[end:]


def _document(document, rng):
    places = list(_places(document))
    for parent, key in rng.sample(places, min(rng.choice([1, 1, 2]), len(places))):
        old, choice = parent[key] if isinstance(parent, list) else parent.get(key), rng.random()
        if isinstance(old, int) and choice < 0.7:
            parent[key] = rng.choice(NUMBERS)
        elif isinstance(old, str) and choice < 0.5:
            parent[key] = mutated(old.encode(errors="replace"), rng).decode(errors="replace")
        elif isinstance(old, list) and choice < 0.5:
            parent[key] = rng.choice([old[1:], old + old[:1]])
        elif isinstance(parent, dict) and choice > 0.9:
            parent[rng.choice(["x", f"{key}/x", ""])] = parent.pop(key, None)
        else:
            parent[key] = rng.choice(ODD_VALUES)
    return json.dumps(document).encode()


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
