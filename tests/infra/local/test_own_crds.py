"""What turnout's own CRDs let through `kubectl apply`, which asks for strict field validation."""

import pytest

from infra.crds import own_crds
from infra.local.crds import install_crds
from shared.cluster import Cluster
from shared.errors import ApiError
from shared.kinds import KNATIVE_SERVICE, ROLLOUT, ROUTE


@pytest.fixture(scope="module", autouse=True)
async def installed(dev_cluster):
    async with Cluster(dev_cluster.kubeconfig) as cluster:
        await install_crds(cluster, own_crds())


async def apply(api, kind, spec):
    body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "app"}, "spec": spec}
    return await api.cluster.request("POST", f"{kind.path(api.namespace)}?fieldValidation=Strict", body)


@pytest.mark.parametrize(
    ("kind", "spec", "field"),
    [
        (KNATIVE_SERVICE, {"trafic": []}, "spec.trafic"),
        (KNATIVE_SERVICE, {"traffic": [{"revisonName": "a", "percent": 100}]}, "spec.traffic[0].revisonName"),
        (ROUTE, {"traffic": [{"revisionName": "a", "percent": 100, "tags": "b"}]}, "spec.traffic[0].tags"),
        (ROLLOUT, {"strategy": {"canary": {"step": []}}}, "spec.strategy.canary.step"),
        (ROLLOUT, {"strategy": {"canary": {"steps": [{"pause": {"for": 1}}]}}}, "steps[0].pause.for"),
    ],
)
async def test_a_misspelled_field_is_refused_by_name(api, kind, spec, field):
    with pytest.raises(ApiError, match="unknown field") as refusal:
        await apply(api, kind, spec)
    assert field in str(refusal.value)


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        (KNATIVE_SERVICE, {"template": {"spec": {"newField": "kept"}}}),
        (ROLLOUT, {"template": {"spec": {"newField": "kept"}}}),
        (ROLLOUT, {"analysis": {"newField": "kept"}}),
        (ROLLOUT, {"strategy": {"blueGreen": {"activeService": "kept"}}}),
    ],
)
async def test_what_turnout_does_not_model_is_kept(api, kind, spec):
    assert b'"kept"' in await apply(api, kind, spec)
