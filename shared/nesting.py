"""The API server stores JSON nested 10,000 deep, and Python gives up at 1,000 calls.

So an object is cut where it comes in, and nothing further on needs to care.
"""

import re
from itertools import accumulate

import msgspec
from msgspec import Raw

MAX_DEPTH = 200

_MARK = b'"\\u0000cut"'
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
_TOKEN = re.compile(_STRING.pattern + rb"|[\[\]{}]")
# Brackets as signed bytes, +1 and -1, so that their running sum is the depth.
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_OTHERS = bytes(set(range(256)) - set(b"[{]}"))


def too_deep(document: bytes) -> bool:
    # Most braces are the empty objects of managedFields, and all of those together add one level at most.
    if document.count(b"{") + document.count(b"[") - document.count(b"{}") < MAX_DEPTH:
        return False
    steps = _STRING.sub(b"", document).translate(_STEPS, _OTHERS)
    return max(accumulate(memoryview(steps).cast("b")), default=0) > MAX_DEPTH


def cut(document: bytes) -> bytes:
    """The same JSON, with a mark in place of each value that is nested too deeply."""
    pieces, depth, kept_from = [], 0, 0
    for token in _TOKEN.finditer(document):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == MAX_DEPTH + 1:
                pieces.append(document[kept_from : token.start()])
        elif token[0] in (b"]", b"}"):
            if depth == MAX_DEPTH + 1:
                kept_from = token.end()
            depth -= 1
    return _MARK.join([*pieces, document[kept_from:]])


def unreadable_if_cut(obj: Raw) -> Raw:
    """An object that lost a part must not pass for whole, or it might be written back so."""
    if _MARK not in bytes(obj):
        return obj
    return Raw(msgspec.json.encode({**msgspec.json.decode(obj), "spec": "nested too deeply"}))


def readable(obj: bytes) -> bytes:
    return bytes(unreadable_if_cut(Raw(cut(obj)))) if too_deep(obj) else obj
