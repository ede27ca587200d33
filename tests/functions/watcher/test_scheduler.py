import msgspec
import pytest

from functions.watcher.scheduler import PATIENCE, Scheduler
from functions.watcher.views import entry_for
from shared.kinds import GATEWAY, REVISION, ROLLOUT, ROUTE, VIRTUAL_SERVICE, Key
from shared.message import Done, Journal, Version
from shared.settings import Policy
from tests.manifests import ISTIO, edited, manifest, rollout, route, to_revision
from tests.rollouts import canary_patch

WEB = Key(ROUTE.id, "default", "web")
ITS_VIRTUAL_SERVICE = Key(VIRTUAL_SERVICE.id, "default", "web")


def stored(obj, version, namespace="default"):
    metadata = {"namespace": namespace, "resourceVersion": str(version), "uid": obj["metadata"]["name"]}
    return msgspec.json.encode(edited(obj, {"metadata": metadata}))


def a_route(version, name="web", namespace="default"):
    return stored(route(name, to_revision("a", 100)), version, namespace)


def virtual_service(version):
    return stored(manifest(ISTIO, "VirtualService", "web", {"hosts": ["web"]}), version)


def started(limit=8, routes=()):
    scheduler = Scheduler(Policy(kinds=("route",)), limit, "test")
    for kind in scheduler.kinds:
        scheduler.listed(kind, dict(entry_for(kind, each) for each in routes if kind == ROUTE), 1, 0)
    return scheduler


def flying():
    scheduler = started()
    scheduler.observed(ROUTE, "ADDED", a_route(2), 0)
    [flight] = scheduler.issue(0)
    return scheduler, flight.message


def wrote(message, key, version):
    return Done(message.id, "written", Journal(written=[Version(key, str(version))]))


def issued(scheduler, now=0):
    return [flight.message.key.name for flight in scheduler.issue(now)]


def test_nothing_is_issued_until_every_kind_is_listed():
    scheduler = Scheduler(Policy(kinds=("route",)), 8, "test")
    for kind in (kind for kind in scheduler.kinds if kind != REVISION):
        scheduler.listed(kind, dict([entry_for(ROUTE, a_route(1))]) if kind == ROUTE else {}, 1, 0)
    scheduler.observed(ROUTE, "MODIFIED", a_route(2), 0)
    assert issued(scheduler) == []
    scheduler.listed(REVISION, {}, 2, 0)
    assert issued(scheduler) == ["web"]


def test_a_missing_crd_is_a_refusal_and_not_an_empty_list():
    scheduler = Scheduler(Policy(kinds=("route",), domain="example.com", gateway="a/b"), 8, "test")
    for kind in (kind for kind in scheduler.kinds if kind != GATEWAY):
        scheduler.listed(kind, dict([entry_for(ROUTE, a_route(1))]) if kind == ROUTE else {}, 1, 0)
    scheduler.not_installed(GATEWAY, 0)
    [flight] = scheduler.issue(0)
    assert flight.message.open().refusal == "The CRD gateways.networking.istio.io is not installed."


def test_changes_during_a_reconcile_coalesce_into_one_more():
    scheduler, message = flying()
    for version in (3, 4, 5):
        scheduler.observed(ROUTE, "MODIFIED", a_route(version), 0)
    assert issued(scheduler) == []
    scheduler.finish(message.done("unchanged"), 0)
    [again] = scheduler.issue(0)
    scheduler.finish(again.message.done("unchanged"), 0)
    assert (again.message.open().routes["web"].metadata.resource_version, issued(scheduler)) == ("5", [])


@pytest.mark.parametrize("echo_first", [True, False])
def test_an_echo_wakes_dependants_but_not_its_maker(echo_first):
    scheduler, message = flying()
    scheduler.observed(ROUTE, "ADDED", stored(route("eb", to_revision("a", 100, "w")), 3), 0)
    [other] = scheduler.issue(0)
    scheduler.finish(other.message.done("unchanged"), 0)
    claiming = stored(manifest(ISTIO, "VirtualService", "web", {"hosts": ["web", "w-eb"]}), 4)
    steps = [
        lambda: scheduler.observed(VIRTUAL_SERVICE, "ADDED", claiming, 0),
        lambda: scheduler.finish(wrote(message, ITS_VIRTUAL_SERVICE, 4), 0),
    ]
    for step in steps if echo_first else reversed(steps):
        step()
    assert issued(scheduler) == ["eb"]


def test_a_snapshot_waits_for_a_reported_write_and_then_reads_it():
    scheduler, message = flying()
    scheduler.finish(wrote(message, ITS_VIRTUAL_SERVICE, 3), 0)
    scheduler.observed(ROUTE, "MODIFIED", a_route(4), 0)
    assert (issued(scheduler), scheduler.reads(0), scheduler.next_alarm()) == ([], [], PATIENCE)
    [read] = scheduler.reads(PATIENCE)
    scheduler.read(read, virtual_service(3), PATIENCE)
    [flight] = scheduler.issue(PATIENCE)
    assert "web" in flight.message.open().virtual_services


def test_a_lagging_watch_undoes_no_read():
    scheduler, message = flying()
    scheduler.observed(VIRTUAL_SERVICE, "ADDED", virtual_service(3), 0)
    scheduler.finish(Done(message.id, "conflict", Journal(outdated=[Version(ITS_VIRTUAL_SERVICE, "3")])), 0)
    assert issued(scheduler) == []
    scheduler.read(scheduler.reads(PATIENCE)[0], None, PATIENCE)
    scheduler.observed(VIRTUAL_SERVICE, "MODIFIED", virtual_service(4), PATIENCE)
    [flight] = scheduler.issue(PATIENCE)
    assert flight.message.open().virtual_services == {}


def test_a_lost_reconcile_is_waited_out_and_what_it_may_have_written_is_read():
    scheduler, message = flying()
    scheduler.observed(ROUTE, "MODIFIED", a_route(3), 1)
    assert (scheduler.expired(message.deadline), issued(scheduler, message.deadline)) == ([], [])
    now = scheduler.next_alarm()
    [late] = scheduler.expired(now)
    scheduler.finish(late, now)
    while not (flights := scheduler.issue(now)):
        for read in scheduler.reads(now):
            scheduler.read(read, virtual_service(4) if read.key == ITS_VIRTUAL_SERVICE else None, now)
    assert "web" in flights[0].message.open().virtual_services
    assert scheduler.finish(message.done("written"), now) is None


def test_a_fresh_edit_goes_ahead_of_a_resync_which_leaves_it_room():
    scheduler = started(routes=[a_route(1, f"old-{n}") for n in range(50)])
    assert issued(scheduler) == ["old-0", "old-1"]
    scheduler.observed(ROUTE, "MODIFIED", a_route(2, "old-40"), 0)
    assert issued(scheduler) == ["old-40"]


def test_namespaces_take_turns_and_the_number_in_flight_is_bounded():
    scheduler = started(limit=4)
    for number in range(2000):
        scheduler.observed(ROUTE, "ADDED", a_route(number + 2, f"busy-{number}", "busy"), 0)
    scheduler.observed(ROUTE, "ADDED", a_route(3000, "lone", "quiet"), 0)
    assert issued(scheduler) == ["busy-0", "lone", "busy-1"]
    for number in range(3):
        scheduler.observed(ROUTE, "ADDED", a_route(3001 + number, f"late-{number}", f"other-{number}"), 0)
    assert issued(scheduler) == ["late-0"]


def test_a_resource_that_keeps_failing_backs_off_until_it_is_edited():
    scheduler, message = flying()
    now, waits = 0, []
    for _ in range(14):
        scheduler.finish(message.done("failed"), now)
        waits.append(round(scheduler.next_alarm() - now, 1))
        now = scheduler.next_alarm()
        message = scheduler.issue(now)[0].message
    assert (waits[:4], waits[-1]) == ([0.1, 0.2, 0.4, 0.8], 120)
    scheduler.finish(message.done("failed"), now)
    scheduler.observed(ROUTE, "MODIFIED", a_route(9), now)
    assert issued(scheduler, now) == ["web"]


def test_a_relist_finds_deletions_and_forgets_a_deleted_resource():
    scheduler, message = flying()
    scheduler.finish(message.done("unchanged"), 0)
    scheduler.listed(ROUTE, {}, 9, 0)
    assert issued(scheduler) == []
    scheduler.observed(VIRTUAL_SERVICE, "ADDED", virtual_service(10), 0)
    assert len(scheduler.backlog) == 0


@pytest.mark.parametrize(
    ("took", "refills"),
    [
        ([0.1] * 6, [1, 1, 1, 1, 1, 1]),
        ([0.5] * 6, [0, 0, 0, 0, 1, 1]),
        ([0.1, 5, 5, 0.1, 0.1], [1, 0, 0, 3, 1]),
    ],
)
def test_a_namespace_gets_half_of_the_places_or_a_quarter_while_reconciles_are_slow(took, refills):
    scheduler = started(limit=16)
    for number in range(40):
        scheduler.observed(ROUTE, "ADDED", a_route(number + 2, f"busy-{number}"), 0)
    flights, found = scheduler.issue(0), []
    for flight, seconds in zip(flights, took, strict=False):
        scheduler.finish(flight.message.done("unchanged"), seconds)
        found.append(len(issued(scheduler, seconds)))
    assert (len(flights), found) == (8, refills)


def with_hanging_retries():
    """Reconciles are slow, and one namespace's retries hold 4 of the 16 places."""
    scheduler = started(limit=16)
    for number in range(8):
        scheduler.observed(ROUTE, "ADDED", a_route(number + 2, f"hangs-{number}"), 0)
    for flight in scheduler.issue(0):
        scheduler.finish(flight.message.done("failed"), 5)
    assert len(issued(scheduler, 6)) == 4
    return scheduler


def test_retries_that_hang_leave_room_for_a_fresh_edit_while_reconciles_are_slow():
    scheduler = with_hanging_retries()
    scheduler.observed(ROUTE, "ADDED", a_route(20, "fresh"), 6)
    assert issued(scheduler, 6) == ["fresh"]


def test_one_namespaces_retries_do_not_widen_anothers_share():
    scheduler = with_hanging_retries()
    for number in range(8):
        scheduler.observed(ROUTE, "ADDED", a_route(number + 20, f"busy-{number}", "other"), 6)
    assert len(issued(scheduler, 6)) == 4


def lost(scheduler, message):
    scheduler.finish(message.done("late"), 0)
    assert issued(scheduler, 1) == []


def test_a_read_that_a_deletion_overtakes_brings_nothing_back():
    scheduler, message = flying()
    scheduler.observed(VIRTUAL_SERVICE, "ADDED", virtual_service(3), 0)
    lost(scheduler, message)
    while not (flights := scheduler.issue(1)):
        for read in scheduler.reads(1):
            if found := read.key == ITS_VIRTUAL_SERVICE:
                scheduler.observed(VIRTUAL_SERVICE, "DELETED", virtual_service(4), 1)
            scheduler.read(read, virtual_service(3) if found else None, 1)
    assert flights[0].message.open().virtual_services == {}


@pytest.mark.parametrize("name", ["shop.elsewhere", "sh%p"])
def test_nothing_waits_for_a_read_that_would_always_be_refused(name):
    scheduler = Scheduler(Policy(kinds=("rollout",), namespace="default"), 8, "test")
    for kind in scheduler.kinds:
        scheduler.listed(kind, {}, 1, 0)
    routing = canary_patch(trafficRouting={"istio": {"virtualService": {"name": name}}})
    scheduler.observed(ROLLOUT, "ADDED", stored(edited(rollout()[-1], routing), 2), 0)
    lost(scheduler, scheduler.issue(0)[0].message)
    while reads := scheduler.reads(1):
        for read in reads:
            assert read.key.kind != VIRTUAL_SERVICE.id
            scheduler.read(read, None, 1)
        flights = issued(scheduler, 1)
    assert flights == ["shop"]


@pytest.mark.parametrize("edited_since", [False, True])
def test_a_message_that_outgrows_the_bus_is_followed_by_a_refusal_of_that_version(edited_since):
    scheduler, message = flying()
    scheduler.finish(message.outgrown("resolve-traffic", 2**21), 0)
    if edited_since:
        scheduler.observed(ROUTE, "MODIFIED", a_route(3), 0)
    [flight] = scheduler.issue(0)
    assert ("too large" in flight.message.open().routes["web"].unreadable) != edited_since


def test_a_refusal_that_outgrows_the_bus_too_backs_off():
    scheduler, message = flying()
    scheduler.finish(message.outgrown("resolve-traffic", 2**21), 0)
    scheduler.finish(scheduler.issue(0)[0].message.outgrown("resolve-traffic", 2**21), 0)
    assert issued(scheduler) == []
