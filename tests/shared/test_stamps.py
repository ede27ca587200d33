"""These annotations are in users' clusters. Add cases for new formats, and never edit the old ones."""

import json

import msgspec
import pytest

from shared.kinds import Key
from shared.resources.meta import Object
from shared.stamps import RolloutStamp, RouteStamp, claim_on, encode, role_on, stamp_of, stamps_on

STAMPS = """[
  {"kind": "Route", "namespace": "a", "name": "web", "generation": 3, "handsOff": true,
   "split": [{"revision": "web-1", "percent": 90, "tag": "old", "configuration": "web", "latest": true,
              "port": 81, "outgoing": true}],
   "hosts": [{"tag": "old", "public": true}], "waitingFor": ["web-2"], "shifts": {"web-2": 17.5},
   "previous": "web-0"},
  {"kind": "Rollout", "namespace": "a", "name": "shop", "generation": 2, "handsOff": true, "step": 0,
   "abort": true, "stable": "6f", "canary": "7d", "claims": ["http:main", "tls:0"],
   "routing": {"stableService": "s", "canaryService": "c", "managedRoutes": ["beta"],
               "destinationRule": {"name": "shop", "stableSubsetName": "stable", "canarySubsetName": "canary",
                                   "additionalSubsetNames": ["old"]},
               "virtualServices": [{"name": "shop.edge", "routes": ["main"], "tcpRoutes": [{"port": 1}],
                                    "tlsRoutes": [{"port": 443, "sniHosts": ["shop"]}]}]},
   "weight": 25, "managed": ["beta"], "shifted": 18.25}
]"""
STORED = {
    "turnout.dev/stamps": (stamps_on, STAMPS),
    "turnout.dev/claim": (
        claim_on,
        '{"rollout": "shop", "pointed": {"canary": 19.5}, "subsets": ["canary"]}',
    ),
    "rollout.argoproj.io/ephemeral-metadata": (role_on, '{"labels": {"a": "b"}, "annotations": {"c": "d"}}'),
}


def annotated(annotations):
    return msgspec.convert({"metadata": {"name": "x", "annotations": annotations}}, Object)


@pytest.mark.parametrize("name", STORED)
def test_what_is_stored_opens_whole(name):
    read, text = STORED[name]
    assert json.loads(encode(read(annotated({name: text})))) == json.loads(text)


@pytest.mark.parametrize("text", ["", "{", "7", "null", '[{"kind": "Other"}]'])
@pytest.mark.parametrize("name", STORED)
def test_what_cannot_be_read_counts_as_absent(name, text):
    read, _ = STORED[name]
    assert read(annotated({name: text})) == read(annotated({}))


def test_a_stamp_is_found_only_by_its_owner():
    obj = annotated({"turnout.dev/stamps": STAMPS})
    assert stamp_of(obj, Key("rollouts", "a", "shop"), RolloutStamp).weight == 25
    assert stamp_of(obj, Key("rollouts", "b", "shop"), RolloutStamp) is None
    assert stamp_of(obj, Key("routes", "a", "shop"), RouteStamp) is None
