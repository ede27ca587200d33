"""Fields that turnout does not know: kept by its CRDs, never ignored, and absent from upstream's."""

import pytest

from infra.crds import own_crds
from infra.local.crds import read_crds
from shared.kinds import KNATIVE_SERVICE, REPLICA_SET, REVISION, ROLLOUT
from tests.manifests import condition, edited, knative_service, rollout, state, to_latest


def spec_schema(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]


def unknown(theirs, ours, path):
    if "items" in ours:
        yield from unknown(theirs["items"], ours["items"], path)
    for name, field in theirs.get("properties", {}).items() if "properties" in ours else ():
        if name in ours["properties"]:
            yield from unknown(field, ours["properties"][name], f"{path}.{name}")
        else:
            yield f"{path}.{name}"


def test_turnout_knows_every_field_of_upstreams_specs(upstream):
    if not upstream:
        pytest.skip("needs upstream's CRDs")
    theirs = {crd["metadata"]["name"]: spec_schema(crd) for crd in read_crds(upstream)}
    for crd in own_crds():
        name = crd["metadata"]["name"]
        assert list(unknown(theirs[name], spec_schema(crd), name)) == []


async def test_a_misspelled_field_is_kept_and_refused_by_name(upstream, turnout, kube):
    if upstream:
        pytest.skip("upstream's CRDs drop unknown fields")
    *named, shop = rollout()
    await kube.create(edited(knative_service(), {"spec": {"trafic": [to_latest(100)]}}), *named)
    await kube.create(edited(shop, {"spec": {"strategy": {"canary": {"step": []}}}}))

    service = await kube.wait(KNATIVE_SERVICE, "app", state, ("False", "InvalidSpec"))
    assert "trafic" in service["spec"] and "unknown field `trafic`" in condition(service)["message"]
    found = await kube.wait_state(ROLLOUT, "shop", "True", "InvalidSpec", "InvalidSpec")
    assert "`step` - at `spec.strategy.canary`" in found["status"]["message"]
    assert (await kube.list(REVISION), await kube.list(REPLICA_SET)) == ([], [])
