import json

import pytest

from shared.masking import masked, scrubbed


def container(env):
    return {"spec": {"containers": [{"image": "app", "env": env}]}}


QUOTED = {
    "plain": ("hunter22", "bad value hunter22.", "bad value ***."),
    "as JSON": ('pa"ss\\word', r'got "pa\"ss\\word"', 'got "***"'),
    "as Go's JSON": ("a<b>&c", r'got "a\u003cb\u003e\u0026c"', 'got "***"'),
    "as JSON inside a string": ('x<"y"z', r'got "\"x\\u003c\\\"y\\\"z\""', r'got "\"***\""'),
    "one line of several": ("BEGIN\n  c2VjcmV0\nEND", "- c2VjcmV0", "- ***"),
    "a number": (123456, "not 123456", "not ***"),
    "too short to be a secret": ("on", "only one", "only one"),
}


@pytest.mark.parametrize(("value", "text", "wanted"), QUOTED.values(), ids=QUOTED)
def test_a_quoted_value_is_scrubbed(value, text, wanted):
    assert scrubbed(text, container([{"name": "KEY", "value": value}])) == wanted


REFERENCE = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "vault", "key": "token"}}}
FORMS = {
    "a value": ([{"name": "KEY", "value": "hunter22"}], [{"name": "KEY", "value": "***"}]),
    "a number stays a number": ([{"name": "KEY", "value": 9999}], [{"name": "KEY", "value": 1}]),
    "empty stays empty": ([{"name": "KEY", "value": ""}], [{"name": "KEY", "value": ""}]),
    "a reference is no secret": ([REFERENCE], [REFERENCE]),
    "a misspelled field": ([{"name": "KEY", "vaule": "hunter22"}], [{"name": "KEY", "vaule": "***"}]),
    "Compose's list": (["KEY=hunter22"], ["***"]),
    "Compose's map": ({"KEY": "hunter22"}, {"KEY": "***"}),
}


@pytest.mark.parametrize(("env", "wanted"), FORMS.values(), ids=FORMS)
def test_a_recording_hides_values(env, wanted):
    assert json.loads(masked(json.dumps(container(env)).encode())) == container(wanted)


def test_a_recording_hides_a_value_that_another_object_quotes():
    snapshot = {
        "revisions": {"one": container([{"name": "KEY", "value": "hunter22"}])},
        "deployments": {"one": {"status": {"conditions": [{"message": "denied: hunter22"}]}}},
    }
    found = json.loads(masked(json.dumps(snapshot).encode()))
    assert found["deployments"]["one"]["status"]["conditions"] == [{"message": "denied: ***"}]


def test_a_label_or_header_named_env_is_kept():
    snapshot = {"labels": {"env": "production"}, "headers": {"env": {"exact": "canary"}}, "message": 7}
    assert json.loads(masked(json.dumps(snapshot).encode())) == snapshot
