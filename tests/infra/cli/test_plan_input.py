"""`turnout plan` on manifests as people save them, and as they get them wrong."""

import json

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from infra.offline import documents
from tests import manifests as m

SERVICE = """\
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: app
spec:
  template:
    spec:
      containers:
      - image: app:v1
"""
BODY = yaml.safe_load(SERVICE)
UNRELATED = (
    "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: other}\n---\napiVersion: x/v1\nkind: Thing\n"
)

SAME = {
    "CRLF": SERVICE.replace("\n", "\r\n"),
    "a byte order mark": "\ufeff" + SERVICE,
    "UTF-16, as PowerShell redirects": SERVICE.encode("utf-16"),
    "empty documents": f"---\n# Source: chart\n---\n{SERVICE}---\n{{}}\n---\n",
    "null fields": SERVICE.replace("name: app", "name: app\n  labels:\n  creationTimestamp: null")
    + "  traffic:\nstatus: {}",
    "JSON with tabs": json.dumps(
        m.edited(BODY, {"metadata": {"annotations": {"a": "\U0001f680"}}}), indent="\t"
    ),
    "a List": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [BODY]}),
    "the API server's list": json.dumps(
        {
            "apiVersion": m.KNATIVE,
            "kind": "ServiceList",
            "items": [m.edited(BODY, {"kind": None, "apiVersion": None})],
        }
    ),
    "unrelated kinds": f"{UNRELATED}---\n{SERVICE}",
    "anchors and merges": SERVICE.replace(
        "name: app", "name: app\n  labels: &l {a: b}\n  annotations: {<<: *l, a: c}"
    ),
    "dates and times": SERVICE.replace(
        "name: app",
        "name: app\n  creationTimestamp: 2024-05-01T10:00:00Z\n"
        "  annotations: {day: 2024-05-01, at: 12:30, 1: =}",
    ),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_it_reads(plan, content):
    ran = plan(content, options=("-o", "json"))
    assert ran.code == 0, ran.output
    assert [each["split"] for each in ran.json["resources"]] == [{"app-00001": 100}]


def test_it_reads_standard_input_into_the_namespace_given(plan):
    assert "Service shop/app" in plan(options=("-f", "-", "-n", "shop"), stdin=SERVICE).output


def test_it_reads_a_folder_and_skips_what_is_no_manifest(plan, tmp_path):
    files = {"a/b/app.yml": SERVICE, "a/values.yaml": "replicas: 3", "a/.git/x.yaml": "[", "a/notes.md": "["}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    ran = plan(options=("-f", "a"))
    assert (ran.code, "Service default/app" in ran.output) == (0, True)


def service(patch):
    return [m.edited(BODY, patch)]


def rollout(**options):
    return m.rollout(split=None, **options)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
REFUSED = {
    "a bad sum": (
        [m.service("other"), *service({"spec": {"traffic": [m.to_latest(90)]}})],
        "1.yaml: document 2 (line 12): Service app: spec.traffic: Traffic targets sum to 90",
    ),
    "a wrong type": (
        service({"spec": {"traffic": [{"percent": "100"}]}}),
        "spec.traffic[0].percent: Expected `int",
    ),
    "a number for a label": (
        service({"metadata": {"labels": {"v": 1}}}),
        "metadata.labels[...]: Expected `str`",
    ),
    "no name": (service({"metadata": {"name": None}}), "metadata.name: is required"),
    "no kind": (service({"kind": None}), "document 1 (line 1): kind: is required"),
    "a misspelled kind": (service({"kind": "Servce"}), "did you mean Service?"),
    "a related kind in capitals": ([m.service("a") | {"kind": "SERVICE"}], "did you mean Service?"),
    "a group with no version": (service({"apiVersion": "serving.knative.dev"}), "GROUP/VERSION"),
    "a misspelled group": (
        service({"apiVersion": "serving.knatve.dev/v1"}),
        "did you mean serving.knative.dev/v1?",
    ),
    "a misspelled field": (
        service({"spec": {"trafic": []}}),
        "spec.trafic: unknown field; did you mean traffic?",
    ),
    "a field in the wrong place": (service({"traffic": []}), "Service app: traffic: unknown field"),
    "a misspelled step": (
        rollout(steps=[{"setweight": 5}]),
        "steps[0].setweight: unknown field; did you mean setWeight?",
    ),
    "a misspelled container field": (
        service({"spec": {"template": m.template(readynessProbe={})}}),
        "containers[0].readynessProbe: unknown field; did you mean readinessProbe?",
    ),
    "a weight over 100": (
        rollout(steps=[{"setWeight": 101}]),
        "Rollout shop: spec.strategy.canary.steps[0].setWeight",
    ),
    "a Rollout without what it names": (m.rollout()[-1:], "not found in the input; add it with another -f"),
    "an old version": (
        service({"apiVersion": "serving.knative.dev/v1alpha1"}),
        "it is now serving.knative.dev/v1",
    ),
    "an old name for tag": (
        service({"spec": {"traffic": [{"name": "x", "percent": 100}]}}),
        "spec.traffic[0].name: is an old spelling; it is now tag",
    ),
    "an old name for template": (service({"spec": {"revisionTemplate": {}}}), "it is now template"),
    "an old mode": (service({"spec": {"runLatest": {}}}), "is now spec.template"),
    "a repeated key": (SERVICE + SERVICE, '1.yaml: line 10: the key "apiVersion" appears twice'),
    "a repeated key in JSON": ('{"kind": "a", "kind": "b"}', 'the key "kind" appears twice'),
    "broken YAML": (SERVICE + "\tx: [", "1.yaml: line 10: "),
    "Latin-1": (b"a: caf\xe9\n", "1.yaml: "),
    "nothing": ("# nothing\n", "holds no manifest"),
    "prose": ("Error from server", "is not a Kubernetes object"),
    "an alias bomb": (BOMB, "its aliases expand to over the limit of 4 MiB"),
    "an alias to itself": ("a: &a [*a]", "its aliases expand"),
    "deep YAML": ("a: " + "[" * 100 + "]" * 100, "more than 64 levels deep"),
    "deep JSON": ("[" * 100_000, "more than 64 levels deep"),
    "too much": (b" " * (documents.MAX_INPUT_BYTES + 1), "over the limit of 32 MiB"),
}


@pytest.mark.parametrize(("content", "said"), REFUSED.values(), ids=REFUSED)
def test_it_refuses(plan, content, said):
    ran = plan(content)
    assert (ran.code, said in ran.output) == (1, True), ran.output


def test_a_missing_file_is_named(plan):
    assert plan(options=("-f", "absent.yaml")) == (1, "absent.yaml: No such file or directory")


def places(value, path=()):
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    return [place for name, item in members for place in [(*path, name), *places(item, (*path, name))]]


LIVE = {"metadata": {"uid": "u", "generation": 2}, "status": {"latestCreatedRevisionName": "app-00002"}}
EVERY_KIND = [
    *m.rollout(),
    m.edited(m.knative_service("app", "app:v1", m.to_latest(100, "tag")), LIVE),
    m.revision("a"),
    m.configuration("c", "a"),
    m.route("web", m.to_revision("a", 100)),
]


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    place=st.sampled_from(places(EVERY_KIND)),
    value=st.sampled_from([None, "", "x", -1, 1.5, True, [], [1], {}, {"x": 1}]),
)
def test_no_value_in_any_place_gives_a_traceback(plan, place, value):
    objects = holder = json.loads(json.dumps(EVERY_KIND))
    for name in place[:-1]:
        holder = holder[name]
    holder[place[-1]] = value
    ran = plan(json.dumps(objects))
    assert ran.code == ("error: " in ran.output)
