"""Routes whose Revisions are someone else's, through all the functions."""

import random

import pytest

from shared.kinds import CONFIGURATION, REVISION, ROUTE, SERVICE, VIRTUAL_SERVICE, Key
from tests.manifests import (
    ISTIO,
    condition,
    configuration,
    edited,
    manifest,
    revision,
    route,
    service,
    split,
    state,
    to_configuration,
    to_revision,
    traffic,
)
from tests.worlds import PUBLIC, Checked

PRIVATE = {"networking.knative.dev/visibility": "cluster-local"}
REDISTRIBUTE = {"turnout.dev/on-missing": "redistribute"}
READY, WAITING, MISSING = ("True", ""), ("Unknown", "RevisionMissing"), ("False", "RevisionMissing")


def world(*objects, **policy):
    known = [
        revision("a"),
        revision("b"),
        revision("c"),
        revision("slow", "Unknown"),
        revision("bad", "False"),
    ]
    known += [
        configuration("main", "b"),
        configuration("new", ready="Unknown"),
        configuration("dead", ready="False"),
    ]
    return Checked(
        *known, configuration("stale", "qyzz"), *objects, **{"kinds": ("route",), **PUBLIC, **policy}
    )


def shares(**percents):
    return [to_revision(name, percent) for name, percent in percents.items()]


def retarget(cluster, targets):
    cluster.patch(ROUTE, "web", {"spec": {"traffic": targets}})
    return cluster.get(ROUTE, "web")


def served(cluster):
    return split(cluster.get(VIRTUAL_SERVICE, "web"))


def claimant(name, *hosts, namespace="default", **spec):
    return manifest(ISTIO, "VirtualService", name, {"hosts": list(hosts), **spec}, namespace=namespace)


EDITS = {
    "a ready Revision gains": (shares(a=10, b=90), {"a": 10, "b": 90}, READY),
    "a Configuration resolves": ([to_configuration("main", 100)], {"b": 100}, READY),
    "repeats merge": (
        [*shares(b=30), *shares(a=20), to_configuration("main", 50)],
        {"b": 80, "a": 20},
        READY,
    ),
    "an unready one may not gain": (shares(a=90, slow=10), {"a": 100}, WAITING),
    "nor be tagged": ([*shares(b=100), to_revision("slow", 0, "next")], {"a": 100}, WAITING),
    "but at 0% it holds nothing": (shares(b=100, slow=0), {"b": 100}, WAITING),
    "a failed one may not gain": (shares(b=99, bad=1), {"a": 100}, MISSING),
    "an absent one holds all": (shares(a=50, b=25, qyzz=25), {"a": 100}, MISSING),
    "unless it has no share": (shares(b=100, qyzz=0), {"b": 100}, MISSING),
    "absent by way of a Configuration": ([to_configuration("stale", 100)], {"a": 100}, MISSING),
    "an absent Configuration": (
        [to_configuration("nope", 100)],
        {"a": 100},
        ("False", "ConfigurationMissing"),
    ),
    "one with no Revision yet": ([to_configuration("new", 100)], {"a": 100}, WAITING),
    "one that failed": ([to_configuration("dead", 100)], {"a": 100}, MISSING),
}


@pytest.mark.parametrize(("targets", "weights", "ready"), EDITS.values(), ids=EDITS)
def test_an_edit_is_applied_or_held(targets, weights, ready):
    cluster = world(route("web", *shares(a=100)))
    after = retarget(cluster, targets)
    assert (served(cluster), state(after)) == (weights, ready)
    assert {name for name, percent in traffic(after) if percent} == weights.keys()


INVALID = {
    "a sum of 90": (shares(a=40, b=50), "spec.traffic: Traffic targets sum to 90, want 100"),
    "no targets": ([], "spec.traffic: Traffic targets sum to 0"),
    "a negative share": (shares(a=-10, b=110), "spec.traffic[0].percent"),
    "a repeated tag": (
        [to_revision("a", 50, "x"), to_revision("b", 50, "x")],
        "spec.traffic[1].tag: Multiple",
    ),
    "a tag with a dot": ([to_revision("b", 100, "x.y")], "spec.traffic[0].tag: not a DNS 1035 label"),
    "both names": (
        [{**to_revision("b", 100), "configurationName": "main"}],
        "spec.traffic[0]: expected exactly one",
    ),
    "neither name": ([{"percent": 100}], "got neither"),
    "a path for a name": ([to_revision("../b", 100)], "spec.traffic[0].revisionName"),
    "a pinned latest": (
        [{**to_revision("b", 100), "latestRevision": True}],
        "spec.traffic[0].latestRevision",
    ),
    "a url": ([{**to_revision("b", 100), "url": "http://x"}], "spec.traffic[0].url"),
    "an impossible host": ([to_revision("b", 100, "t" * 60)], "spec.traffic[0].tag: invalid domain name"),
    "101 targets": (shares(b=100) + shares(a=0) * 100, "the limit is 100"),
    "a string for a share": ([{"revisionName": "b", "percent": "100"}], "spec.traffic[0].percent"),
}


@pytest.mark.parametrize(("targets", "message"), INVALID.values(), ids=INVALID)
def test_an_invalid_edit_changes_nothing(targets, message):
    cluster = world(route("web", *shares(a=100)))
    after = retarget(cluster, targets)
    assert (served(cluster), traffic(after), state(after)[0]) == ({"a": 100}, [("a", 100)], "False")
    assert message in condition(after)["message"]


DROPPED = {
    "directly": (shares(qyzz=100), "RevisionMissing", "Revision 'qyzz' referenced in traffic not found"),
    "through a Configuration": (
        [to_configuration("stale", 100)],
        "RevisionMissing",
        "Revision 'qyzz' referenced in traffic not found",
    ),
    "a Configuration": (
        [to_configuration("nope", 100)],
        "ConfigurationMissing",
        "Configuration 'nope' referenced in traffic not found",
    ),
    "not while waiting": ([to_configuration("new", 100)], None, None),
    "not for a failed Revision": (shares(bad=100), None, None),
}


@pytest.mark.parametrize(("targets", "reason", "message"), DROPPED.values(), ids=DROPPED)
def test_traffic_dropped(targets, reason, message):
    cluster = world(route("web", *targets))
    dropped = condition(cluster.get(ROUTE, "web"), "TrafficDropped")
    assert (dropped.get("reason"), dropped.get("message")) == (reason, message)
    assert cluster.get(VIRTUAL_SERVICE, "web") is None


AFTER_A_DELETION = {
    "all of its share moves": (shares(a=100), {"a": 100}),
    "some of its share moves": (shares(a=80, b=20), {"a": 80, "b": 20}),
    "it may not gain": (shares(a=40, b=60), {"a": 50, "b": 50}),
    "keeping its share holds the rest": (shares(c=50, b=50), {"a": 50, "b": 50}),
}


@pytest.mark.parametrize(("targets", "weights"), AFTER_A_DELETION.values(), ids=AFTER_A_DELETION)
def test_moving_away_from_a_deleted_revision(targets, weights):
    cluster = world(route("web", *shares(a=50, b=50)))
    cluster.delete(REVISION, "b")
    retarget(cluster, targets)
    assert served(cluster) == weights


def test_a_sick_revision_may_lose_traffic_and_is_still_reported():
    cluster = world(route("web", *shares(a=50, b=50)))
    cluster.put(revision("b", "False"))
    after = retarget(cluster, shares(a=90, b=10))
    assert (served(cluster), state(after)) == ({"a": 90, "b": 10}, MISSING)


def test_redistributing_with_nothing_left_holds():
    cluster = world(route("web", *shares(a=100), annotations=REDISTRIBUTE))
    retarget(cluster, shares(qyzz=100, b=0))
    assert served(cluster) == {"a": 100}


def test_a_redistributed_share_returns_with_its_revision():
    cluster = world(route("web", *shares(a=50, b=25, late=25), annotations=REDISTRIBUTE))
    assert served(cluster) == {"a": 67, "b": 33}
    cluster.put(revision("late"))
    assert (served(cluster), state(cluster.get(ROUTE, "web"))) == ({"a": 50, "b": 25, "late": 25}, READY)


def test_readiness_counts_only_for_the_generation_it_was_reported_on():
    cluster = world(edited(revision("old"), {"metadata": {"generation": 2}}), route("web", *shares(old=100)))
    assert state(cluster.get(ROUTE, "web")) == WAITING


def test_the_whole_virtual_service():
    h2c = edited(revision("grpc"), {"spec": {"containers": [{"image": "x", "ports": [{"name": "h2c"}]}]}})
    cluster = world(
        h2c, route("web", *shares(a=100), to_revision("grpc", 0, "next")), local_gateway="gw/local"
    )

    def rule(label, to, port):
        set_headers = {"Knative-Serving-Namespace": "default", "Knative-Serving-Revision": to}
        return {
            "name": label,
            "match": [
                {"authority": {"prefix": f"{label}.default"}, "gateways": ["mesh", "gw/local"]},
                {"authority": {"regex": f"{label}(:[0-9]+)?"}, "gateways": ["mesh"]},
                {
                    "authority": {"prefix": f"{label}.default.example.com"},
                    "gateways": ["istio-system/public"],
                },
            ],
            "retries": {},
            "route": [
                {
                    "destination": {"host": f"{to}.default.svc.cluster.local", "port": {"number": port}},
                    "headers": {"request": {"set": set_headers}},
                    "weight": 100,
                }
            ],
        }

    endings = ("", ".example.com", ".svc", ".svc.cluster.local")
    assert cluster.get(VIRTUAL_SERVICE, "web")["spec"] == {
        "hosts": [f"{label}.default{ending}" for label in ("next-web", "web") for ending in endings],
        "gateways": ["mesh", "gw/local", "istio-system/public"],
        "http": [rule("web", "a", 80), rule("next-web", "grpc", 81)],
    }
    assert cluster.get(SERVICE, "next-web")["spec"]["externalName"] == "local.gw.svc.cluster.local"
    assert state(cluster.get(ROUTE, "web")) == ("False", "GatewayMissing")


def public_hosts(cluster):
    return [host for host in cluster.get(VIRTUAL_SERVICE, "web")["spec"]["hosts"] if host.endswith(".com")]


def test_with_no_domain_every_host_is_private():
    cluster = world(route("web", *shares(a=100)), domain="", gateway="", cluster_domain="corp")
    assert cluster.get(ROUTE, "web")["status"]["url"] == "http://web.default.svc.corp"
    assert cluster.get(VIRTUAL_SERVICE, "web")["spec"]["gateways"] == ["mesh"]


@pytest.mark.parametrize("targets", [shares(qyzz=100), shares(a=5)], ids=["absent", "invalid"])
def test_a_held_split_still_goes_private(targets):
    cluster = world(route("web", to_revision("a", 100, "old")))
    cluster.patch(ROUTE, "web", {"metadata": {"labels": PRIVATE}, "spec": {"traffic": targets}})
    assert (public_hosts(cluster), served(cluster)) == ([], {"a": 100})
    assert (
        cluster.get(ROUTE, "web")["status"]["traffic"][0]["url"] == "http://old-web.default.svc.cluster.local"
    )


def test_a_misspelled_visibility_does_not_open_a_private_route():
    cluster = world(route("web", *shares(a=100), labels=PRIVATE))
    cluster.patch(ROUTE, "web", {"metadata": {"labels": dict.fromkeys(PRIVATE, "clusterlocal")}})
    assert (public_hosts(cluster), state(cluster.get(ROUTE, "web"))) == ([], ("False", "InvalidSpec"))


def test_a_label_on_a_placeholder_makes_that_host_private():
    cluster = world(route("web", to_revision("a", 100, "admin")))
    cluster.patch(SERVICE, "admin-web", {"metadata": {"labels": PRIVATE}})
    assert public_hosts(cluster) == ["web.default.example.com"]


CLAIMS = {
    "by the short name": (claimant("theirs", "web"), False),
    "by the full name": (claimant("theirs", "web.default.svc.cluster.local"), False),
    "from another namespace": (claimant("theirs", "web.default.svc.cluster.local", namespace="other"), False),
    "by the VirtualService's name": (claimant("web", "elsewhere.org"), False),
    "by a Service": (service("web"), False),
    "a short name elsewhere is another host": (claimant("theirs", "web", namespace="other"), True),
    "not exported here": (claimant("theirs", "web.default.svc", namespace="other", exportTo=["."]), True),
}


@pytest.mark.parametrize(("theirs", "free"), CLAIMS.values(), ids=CLAIMS)
def test_a_host_that_someone_else_has(theirs, free):
    cluster = world(theirs, route("web", *shares(a=100)))
    found = cluster.get(ROUTE, "web")
    assert state(found, "IngressReady") == (READY if free else ("False", "NotOwned"))
    assert (traffic(found), ("create", "VirtualService", "web") in cluster.take_writes()) == (
        ([("a", 100)], True) if free else ([], False)
    )


def test_a_later_claim_is_reported_and_takes_nothing_down():
    cluster = world(route("web", *shares(a=100)))
    cluster.put(claimant("theirs", "web.default.example.com", "web"))
    after = retarget(cluster, shares(b=100))
    assert (served(cluster), public_hosts(cluster)) == ({"b": 100}, ["web.default.example.com"])
    assert state(after) == ("False", "NotOwned")


def test_a_taken_tag_host_leaves_the_others_serving():
    cluster = world(route("x-web", *shares(b=100)), route("web", to_revision("a", 100, "x")))
    assert [rule["name"] for rule in cluster.get(VIRTUAL_SERVICE, "web")["spec"]["http"]] == ["web"]
    assert [state(cluster.get(ROUTE, name)) for name in ("x-web", "web")] == [READY, ("False", "NotOwned")]
    cluster.delete(ROUTE, "x-web")
    assert state(cluster.get(ROUTE, "web")) == READY


def route_by_hand(cluster, name):
    [rule] = cluster.get(VIRTUAL_SERVICE, "web")["spec"]["http"]
    to = [{"destination": {"host": f"{name}.default.svc.cluster.local"}, "weight": 100}]
    cluster.patch(VIRTUAL_SERVICE, "web", {"spec": {"http": [{**rule, "route": to}]}})


def test_an_edit_is_not_put_back_onto_a_revision_that_cannot_answer():
    cluster = world(route("web", *shares(a=100)))
    cluster.put(revision("a", "False"))
    route_by_hand(cluster, "b")
    assert (served(cluster), state(cluster.get(ROUTE, "web"), "IngressReady")) == (
        {"b": 100},
        ("False", "EditedByHand"),
    )
    cluster.put(revision("a"))
    assert served(cluster) == {"a": 100}


def test_following_an_edit_in_the_spec_ends_the_standoff():
    cluster = world(route("web", *shares(a=100)))
    cluster.put(revision("a", "False"))
    route_by_hand(cluster, "b")
    assert (state(retarget(cluster, shares(b=100))), served(cluster)) == (READY, {"b": 100})


def test_hands_off_leaves_the_routes_alone_and_says_so():
    cluster = world(route("web", *shares(a=100)))
    cluster.patch(ROUTE, "web", {"metadata": {"annotations": {"turnout.dev/hands-off": "true"}}})
    route_by_hand(cluster, "b")
    after = retarget(cluster, shares(c=100))
    assert (served(cluster), state(after), state(after, "HandsOff")[0]) == (
        {"b": 100},
        ("Unknown", "HandsOff"),
        "True",
    )
    cluster.patch(ROUTE, "web", {"metadata": {"annotations": {"turnout.dev/hands-off": None}}})
    assert (served(cluster), condition(cluster.get(ROUTE, "web"), "HandsOff")) == ({"c": 100}, {})


def test_a_lost_virtual_service_is_rebuilt_from_status_while_held():
    cluster = world(route("web", to_revision("a", 70), to_revision("b", 30, "next")))
    before = cluster.get(VIRTUAL_SERVICE, "web")["spec"]
    retarget(cluster, shares(qyzz=100))
    cluster.delete(VIRTUAL_SERVICE, "web")
    assert cluster.get(VIRTUAL_SERVICE, "web")["spec"] == before


def test_three_writes_to_create_two_to_change_and_none_to_look_again():
    cluster = world(route("web", *shares(a=50), to_configuration("main", 50)))
    change = [("patch", "VirtualService", "web"), ("status", "Route", "web")]
    assert cluster.take_writes() == [
        ("create", "Service", "web"),
        ("create", "VirtualService", "web"),
        change[1],
    ]
    retarget(cluster, [*shares(a=10), to_configuration("main", 90)])
    assert cluster.take_writes() == change
    cluster.patch(CONFIGURATION, "main", {"status": {"latestReadyRevisionName": "c"}})
    assert cluster.take_writes() == change
    cluster.settle(3600)
    cluster.patch(ROUTE, "web", {"metadata": {"annotations": {"touched": "yes"}}})
    assert cluster.take_writes() == []


def test_a_hold_moves_the_stamp_so_that_an_older_write_conflicts():
    cluster = world(route("web", *shares(a=100)))
    cluster.store.patch(Key(ROUTE.id, "default", "web"), {"spec": {"traffic": shares(b=100)}})
    [frozen] = cluster.scheduler.issue(cluster.now)
    cluster.scheduler.finish(frozen.message.done("unchanged"), cluster.now)
    retarget(cluster, shares(a=100))
    assert (cluster.run(frozen.message).outcome, served(cluster)) == ("conflict", {"a": 100})


@pytest.mark.parametrize("seed", range(30))
def test_status_always_says_what_the_virtual_service_does(seed):
    rng, cluster = random.Random(seed), world(route("web", *shares(a=100)))
    for _ in range(15):
        if rng.random() < 0.3:
            cluster.put(revision(rng.choice("abc"), rng.choice(["True", "True", "False", "Unknown"])))
        else:
            cuts = [0, *sorted(rng.choices(range(101), k=rng.randrange(4))), rng.choice([100] * 5 + [99])]
            names = rng.choices(["a", "b", "c", "slow", "qyzz"], [5, 5, 5, 1, 1], k=len(cuts) - 1)
            tags = [rng.choice([None, f"t{index}"]) for index in range(len(names))]
            retarget(cluster, [to_revision(n, cuts[i + 1] - cuts[i], tags[i]) for i, n in enumerate(names)])
        reported = traffic(cluster.get(ROUTE, "web"))
        totals = {name: sum(p for n, p in reported if n == name) for name, percent in reported if percent}
        assert (totals, sum(totals.values())) == (served(cluster), 100)


def lose(cluster, *objects):
    """All at once, before turnout can put any back."""
    for kind, name in objects:
        cluster.store.delete(Key(kind.id, "default", name))
    cluster.settle()


@pytest.mark.parametrize("placeholder", ["web", "admin-web"])
@pytest.mark.parametrize("also", [[], [(VIRTUAL_SERVICE, "web")]], ids=["alone", "with the VirtualService"])
def test_deleting_a_private_placeholder_does_not_open_its_host(placeholder, also):
    cluster = world(route("web", to_revision("a", 100, "admin")))
    everything = public_hosts(cluster)
    cluster.patch(SERVICE, placeholder, {"metadata": {"labels": PRIVATE}})
    cluster.take_writes()
    lose(cluster, (SERVICE, placeholder), *also)
    host = f"{placeholder}.default.example.com"
    assert public_hosts(cluster) == [other for other in everything if other != host]
    assert not any(host in w.after.get("spec", {}).get("hosts", []) for w in cluster.writes)
    cluster.patch(SERVICE, placeholder, {"metadata": {"labels": dict.fromkeys(PRIVATE)}})
    assert public_hosts(cluster) == everything


def test_a_private_route_that_was_rebuilt_opens_when_its_label_goes():
    cluster = world(route("web", *shares(a=100), labels=PRIVATE))
    lose(cluster, (SERVICE, "web"), (VIRTUAL_SERVICE, "web"))
    cluster.patch(ROUTE, "web", {"metadata": {"labels": dict.fromkeys(PRIVATE)}})
    assert public_hosts(cluster) == ["web.default.example.com"]


def test_a_freed_tag_host_waits_for_its_revision_and_holds_nothing_else():
    cluster = world(service("x-web"), route("web", to_revision("a", 100, "x")))
    cluster.put(revision("a", "False"))
    cluster.delete(SERVICE, "x-web")
    after = retarget(cluster, [*shares(b=100), to_revision("a", 0, "x")])
    assert (served(cluster), public_hosts(cluster)) == ({"b": 100}, ["web.default.example.com"])
    assert (state(after), state(after, "IngressReady")) == (MISSING, READY)
    cluster.put(revision("a"))
    assert "x-web.default.example.com" in public_hosts(cluster)


def test_hands_off_is_not_ready_while_it_keeps_a_private_route_public():
    cluster = world(route("web", *shares(a=100)))
    annotations = {"turnout.dev/hands-off": "true"}
    cluster.patch(ROUTE, "web", {"metadata": {"annotations": annotations, "labels": PRIVATE}})
    assert public_hosts(cluster) == ["web.default.example.com"]
    assert state(cluster.get(ROUTE, "web")) == ("Unknown", "HandsOff")


@pytest.mark.parametrize("annotations", [{}, None], ids=["stamp kept", "stamp lost"])
def test_an_edit_that_is_not_put_back_still_goes_private(annotations):
    cluster = world(route("web", *shares(a=100)))
    cluster.put(revision("a", "False"))
    route_by_hand(cluster, "b")
    cluster.patch(VIRTUAL_SERVICE, "web", {"metadata": {"annotations": annotations}})
    cluster.patch(ROUTE, "web", {"metadata": {"labels": PRIVATE}})
    assert (public_hosts(cluster), served(cluster)) == ([], {"b": 100})
    assert cluster.get(VIRTUAL_SERVICE, "web")["spec"]["gateways"] == ["mesh"]
    assert cluster.get(ROUTE, "web")["status"]["url"] == "http://web.default.svc.cluster.local"


def test_a_rebuilt_split_that_lacks_a_deleted_revision_reports_what_the_rest_get():
    cluster = world(route("web", *shares(a=30, b=60, c=10)))
    cluster.delete(REVISION, "b")
    cluster.delete(VIRTUAL_SERVICE, "web")
    assert served(cluster) == {"a": 75, "c": 25}
    assert traffic(cluster.get(ROUTE, "web")) == [("a", 75), ("Not found", 0), ("c", 25)]


def test_no_host_ends_in_a_number_since_istiod_refuses_that():
    cluster = world(revision("a", namespace="2024"), route("web", *shares(a=100), namespace="2024"))
    assert cluster.get(VIRTUAL_SERVICE, "web", "2024")["spec"]["hosts"] == [
        f"web.2024.{ending}" for ending in ("example.com", "svc", "svc.cluster.local")
    ]
