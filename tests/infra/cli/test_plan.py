"""What `turnout plan` says that manifests lead to."""

import json
import subprocess
import sys

import msgspec
import pytest
from msgspec import Raw

from infra.offline.world import World
from shared.masking import masked
from shared.message import VERSION, Record
from shared.settings import Policy
from tests import manifests as m

JSON = ("-o", "json")
STEPS = ({"setWeight": 25}, {"pause": {}}, {"setWeight": 50}, {"pause": {"duration": "1h"}})
SECRET = {"env": [{"name": "TOKEN", "value": "first-secret"}]}


def outcome(ran, kind):
    assert ran.code == 0, ran.output
    return next(each for each in ran.json["resources"] if each["kind"] == kind)


def steps(ran):
    update = outcome(ran, "Rollout")["update"]
    return [
        (end["weights"]["canary"], end["pods"]["stable"], end["pods"]["canary"]) for end in update["steps"]
    ]


def dump(*applied, kinds=None):
    """As `kubectl get -o yaml` would show these, some time after each batch was applied."""
    world = World(Policy(), 1_700_000_000)
    for batch in applied:
        for obj in batch:
            stored = next((o for o in world.store.objects.values() if _same(o, obj)), {})
            world.store.put(m.edited(stored, obj))
        world.settle(60)
    items = [
        o for o in world.store.objects.values() if kinds is None or (o["apiVersion"], o["kind"]) in kinds
    ]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


def _same(a, b):
    return (
        all(a[field] == b[field] for field in ("apiVersion", "kind"))
        and a["metadata"]["name"] == b["metadata"]["name"]
    )


def new_image(rollout):
    return m.edited(rollout, {"spec": {"template": m.pod_template("shop", "shop:v2")}})


def test_a_service_gets_its_split_status_and_writes(plan):
    ran = plan([m.knative_service()], options=(*JSON, "--domain=example.com", "--gateway=istio/public"))
    service = outcome(ran, "Service")
    assert (service["split"], service["status"]["url"]) == (
        {"app-00001": 100},
        "http://app.default.example.com",
    )
    assert m.condition(service)["status"] == "True"
    assert {"Configuration", "Route", "Revision", "Deployment", "VirtualService"} <= {
        w["kind"] for w in ran.json["writes"]
    }
    assert "Gateway istio/public" in " ".join(ran.json["assumptions"])


@pytest.mark.parametrize("kinds", [None, [(m.KNATIVE, "Service")]], ids=["everything", "the Service alone"])
def test_an_edit_after_a_live_dump_shows_the_change(plan, kinds):
    live = dump([m.knative_service()], [m.knative_service("app", "app:v2")], kinds=kinds)
    edit = m.knative_service("app", "app:v3", m.to_revision("app-00002", 80), m.to_latest(20))
    ran = plan(live, [edit], options=JSON)
    service = outcome(ran, "Service")
    assert (service["splitBefore"], service["split"]) == (
        {"app-00002": 100},
        {"app-00002": 80, "app-00003": 20},
    )
    assert [w["name"] for w in ran.json["writes"] if (w["verb"], w["kind"]) == ("create", "Revision")] == [
        "app-00003"
    ]
    assert "~ spec.http[0].route[0].weight: 100 -> 80" in plan(live, [edit]).output


def test_applying_what_is_live_writes_nothing(plan):
    objects = [m.knative_service("app", "app:v1", m.to_latest(100)), *m.rollout(split="host")]
    ran = plan(dump(objects), objects, options=JSON)
    assert (ran.code, ran.json["writes"]) == (0, [])


def test_a_field_dropped_from_the_edit_is_dropped(plan):
    private = m.knative_service(labels={"networking.knative.dev/visibility": "cluster-local"})
    ran = plan(
        [private], [m.knative_service()], options=(*JSON, "--domain=example.com", "--gateway=istio/public")
    )
    assert outcome(ran, "Service")["status"]["url"] == "http://app.default.example.com"


@pytest.mark.parametrize("others", [[], [m.knative_service()]], ids=["alone", "beside a Service"])
@pytest.mark.parametrize(("ready", "split"), [("True", {"a": 90, "b": 10}), ("False", {})])
def test_hand_made_revisions_are_as_ready_as_they_say(plan, others, ready, split):
    route = m.route("web", m.to_revision("a", 90), m.to_revision("b", 10))
    found = outcome(plan([m.revision("a"), m.revision("b", ready), route, *others], options=JSON), "Route")
    assert (found["split"], '"b"' in found["held"]) == (split, ready == "False")


def test_a_hand_made_configuration_keeps_its_latest_revision(plan):
    objects = [m.revision("a"), m.configuration("web", "a"), m.route("web", m.to_configuration("web", 100))]
    assert outcome(plan(objects, options=JSON), "Route")["split"] == {"a": 100}


def test_a_missing_revision_holds_the_split_but_is_not_invalid(plan):
    ran = plan([m.knative_service()], [m.knative_service("app", "app:v1", m.to_revision("app-typo", 100))])
    assert ran.code == 0
    assert 'Held: Revision "app-typo" referenced in traffic not found' in ran.output


@pytest.mark.parametrize(
    ("split", "wanted"),
    [
        ("subset", [(25, 4, 1), (25, 4, 1), (50, 4, 2), (50, 4, 2), (100, 4, 4)]),
        ("host", [(25, 4, 1), (25, 4, 1), (50, 4, 2), (50, 4, 2), (100, 4, 4)]),
        (None, [(25, 3, 1), (25, 3, 1), (50, 2, 2), (50, 2, 2)]),
    ],
)
def test_a_rollout_shows_each_step_of_its_next_update(plan, split, wanted):
    assert steps(plan(m.rollout(steps=STEPS, split=split), options=JSON))[: len(wanted)] == wanted


@pytest.mark.parametrize("whole", [True, False], ids=["with its ReplicaSets", "without"])
def test_a_new_template_stops_at_the_pause_and_shows_the_rest(plan, whole):
    objects = m.rollout(steps=STEPS)
    live = dump(objects, kinds=None if whole else [(o["apiVersion"], o["kind"]) for o in objects])
    ran = plan(live, [new_image(objects[-1])], options=JSON)
    rollout = outcome(ran, "Rollout")
    assert (rollout["split"], rollout["status"]["phase"]) == ({"stable": 75, "canary": 25}, "Paused")
    assert (rollout["update"]["imagined"], [end[0] for end in steps(ran)]) == (False, [25, 25, 50, 50, 100])


def test_a_rollout_in_mid_update_shows_the_steps_that_are_left(plan):
    objects = m.rollout(steps=STEPS)
    update = outcome(plan(dump(objects, [new_image(objects[-1])]), options=JSON), "Rollout")["update"]
    assert [end["number"] for end in update["steps"]] == [2, 3, 4, 5]


def test_a_million_replicas_are_no_more_work(plan):
    assert steps(plan(m.rollout(replicas=1_000_000), options=JSON))[0] == (25, 1_000_000, 250_000)


def test_an_update_that_would_be_refused_says_so(plan):
    ran = plan(m.rollout(steps=[{"analysis": {"templates": []}}]))
    assert "Its next update does not finish: spec.strategy.canary.steps[0].analysis" in ran.output


@pytest.mark.parametrize("options", [(), JSON])
def test_env_values_stay_out_of_it(plan, options):
    first = m.edited(m.knative_service(), {"spec": {"template": m.template(**SECRET)}})
    first["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(first)}
    second = json.loads(json.dumps(first).replace("first-secret", "second-secret"))
    for ran in (plan([first], options=options), plan([first], [second], options=options)):
        assert (ran.code, "TOKEN" in ran.output, "-secret" in ran.output) == (0, True, False)
    assert "env[0].value" in ran.output


@pytest.mark.parametrize("options", [(), JSON])
def test_text_from_a_manifest_cannot_steer_the_terminal(plan, options):
    nasty = "\x1b[2J\x9b[/red]\u202e"
    ran = plan(
        [m.knative_service(annotations={"a": nasty}), m.route("r", m.to_revision(nasty, 100))],
        options=options,
    )
    assert "[/red]" in ran.output
    assert not {"\x1b", "\x9b", "\u202e"} & set(ran.output)


def recording():
    world = World(Policy(), 1_700_000_000, m.rollout())
    records, run = [], world.run

    def recorded(message):
        done = run(message)
        records.append(Record(VERSION, "a test", "abc", 0, 0, 0, done, Raw(masked(bytes(message.snapshot)))))
        return done

    world.run = recorded
    world.settle(60)
    key = next(key for key in world.last)
    world.store.put(new_image(world.store.get(key)))
    world.settle(60)
    moved = next(r for r in records if r.done.decision.after == {"stable": 75, "canary": 25})
    return json.loads(msgspec.json.encode(moved))


@pytest.mark.parametrize(
    ("patch", "code", "said"),
    [
        ({}, 0, "The decision is the same"),
        ({"done": {"decision": {"after": {"canary": 99}}}}, 1, "The decision differs"),
        ({"version": VERSION + 1, "done": "another shape"}, 1, "Replay it with the release that recorded it"),
        ({"snapshot": {"now": "noon"}}, 1, "the recording is damaged"),
    ],
)
def test_a_recording_is_replayed(plan, patch, code, said):
    ran = plan(json.dumps(m.edited(recording(), patch)))
    assert (ran.code, said in ran.output) == (code, True), ran.output


@pytest.mark.parametrize("arguments", [["--help"], ["plan", "-f", "-"]])
def test_no_client_library_is_imported(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "infra.cli", *arguments]
    ran = subprocess.run(
        command, input=json.dumps(m.knative_service()), capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"kubernetes", "nats", "aiohttp", "opentelemetry"}
