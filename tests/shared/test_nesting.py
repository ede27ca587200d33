import json

import pytest

from shared.nesting import MAX_DEPTH, readable


def nested(depth):
    """An object that is `depth` deep in all."""
    inner = b"[" * (depth - 2) + b"]" * (depth - 2)
    return b'{"metadata":{"name":"a"},"spec":{"x":%s,"y":%s},"status":{"ok":true}}' % (inner, inner)


WHOLE = {
    "at the limit": nested(MAX_DEPTH),
    "wide": json.dumps({"spec": [{}] * 1000}).encode(),
    "brackets in text": json.dumps({"spec": '\\"' + "[{" * 1000}).encode(),
}


@pytest.mark.parametrize("document", WHOLE.values(), ids=WHOLE)
def test_an_ordinary_object_is_untouched(document):
    assert readable(document) == document


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 10_000])
def test_a_deep_object_loses_its_spec_and_keeps_the_rest(depth):
    wanted = {"metadata": {"name": "a"}, "spec": "nested too deeply", "status": {"ok": True}}
    assert json.loads(readable(nested(depth))) == wanted


def test_closing_brackets_in_text_hide_no_depth():
    document = b'{"spec":' + b'["]",' * 2000 + b"1" + b"]" * 2000 + b"}"
    assert json.loads(readable(document)) == {"spec": "nested too deeply"}
