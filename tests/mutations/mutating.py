"""Seeded damage to a file: to its bytes, its lines, its numbers, or its JSON structure."""

import json
import re

_SNIPPETS = [
    *(character.encode() for character in "\"',;|\t\n\r []{}<>&#@/\\-.:=e0\0\b\x85\u2028\ufeff가"),
    *(b"\xff", b"\xc3", b"\r\n", b'""', b"\\u0000", b"\\ud800", b"<!--", b"-->", b"../", b"null"),
]
_NUMBERS = [
    *(b"0", b"-1", b"7", b"1.5", b"1,5", b"007", b"99999", b"1e39", b"1e999", b"9" * 30),
    *(b"NaN", b"inf", b"null", b"true", b'"1"', b"[1]", b""),
]
_VALUES = [
    *(None, True, False, 0, -1, 2**63, 1.5, 1e300, "", " ", "x", "1", "a\0b", "../x", "/x"),
    *([], [[]], [None], ["x"], [1, 2], {}, {"x": 1}, {"a\0b": 1}),
]


def mutate(data, rng):
    kinds = [_flip, _insert, _cut, _repeat, _truncate, _renumber, _reline]
    if data.startswith(b"{"):
        kinds += [_restructure] * 5
    data = rng.choice(kinds)(data, rng)
    while data and rng.random() < 0.2:
        data = rng.choice(kinds[:7])(data, rng)
    return data


def _span(data, rng):
    """Half start on punctuation, which is rarer than digits and matters more."""
    start = rng.randrange(len(data))
    if rng.random() < 0.5 and (mark := re.compile(rb"[^\w.]").search(data, start)):
        start = mark.start()
    return start, start + rng.choice([1, 1, 2, 5, 20, 200])


def _flip(data, rng):
    at, _ = _span(data, rng)
    return data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]


def _insert(data, rng):
    at, _ = _span(data, rng)
    return data[:at] + rng.choice(_SNIPPETS) + data[at + rng.randrange(2) :]


def _cut(data, rng):
    start, end = _span(data, rng)
    return data[:start] + data[end:]


def _repeat(data, rng):
    start, end = _span(data, rng)
    return data[:end] + data[start:]


def _truncate(data, rng):
    return data[: rng.randrange(len(data))]


def _renumber(data, rng):
    # Those after a quotation mark or a colon are frames, sizes and times, and not bulk.
    pattern = rng.choice([rb"-?\d[\d.]*", rb'(?<=[":])\ ?-?\d[\d.]*'])
    if not (numbers := list(re.finditer(pattern, data))):
        return _insert(data, rng)
    number = rng.choice(numbers)
    return data[: number.start()] + rng.choice(_NUMBERS) + data[number.end() :]


def _reline(data, rng):
    lines = data.splitlines(keepends=True)
    line = lines.pop(rng.randrange(len(lines)))
    for _ in range(rng.randrange(3)):
        lines.insert(rng.randint(0, len(lines)), line)
    return b"".join(lines)


def _restructure(data, rng):
    parent = document = json.loads(data)
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        child = parent[key]
        if not child or not isinstance(child, dict | list) or rng.random() < 0.25:
            break
        parent = child
    action = rng.randrange(4)
    if action == 0:
        del parent[key]
    elif action == 1 and isinstance(parent, dict):
        parent[rng.choice([key.upper(), f"{key}x", f"{key}\0"])] = parent.pop(key)
    elif action == 1:
        parent.insert(rng.randrange(len(parent)), parent.pop(key) if rng.random() < 0.5 else child)
    else:
        parent[key] = rng.choice(_VALUES)
    return json.dumps(document, ensure_ascii=False).encode()
