"""Objects in another namespace do not get in a resource's way."""

import pytest

from shared.kinds import REVISION, ROUTE, SERVICE, VIRTUAL_SERVICE
from tests.manifests import ISTIO, edited, manifest, split, state, template, to_revision, traffic
from tests.services import V2, App
from tests.worlds import routed


@pytest.mark.parametrize(("count", "more_hosts"), [(1, 12_000), (300, 40)], ids=["one large", "many"])
@pytest.mark.parametrize(("exported", "reason"), [(".", ""), ("*", "NotOwned")])
def test_rival_claims_stop_no_edit(count, more_hosts, exported, reason):
    world = routed()
    hosts = ["web.default.svc.cluster.local", *(f"{'x' * 60}.{n}.example.org" for n in range(more_hosts))]
    spec = {"hosts": hosts, "exportTo": [exported]}
    world.put(*(manifest(ISTIO, "VirtualService", f"v{n}", spec, namespace="other") for n in range(count)))
    world.patch(ROUTE, "web", {"spec": {"traffic": [to_revision("b", 100)]}})
    assert (split(world.get(VIRTUAL_SERVICE, "web")), state(world.get(ROUTE, "web"))[1]) == (
        {"b": 100},
        reason,
    )


def test_a_pod_in_another_namespace_says_nothing_of_a_revision():
    world = App()
    world.steer(V2, "unready")
    world.edit(template("app:v2"))
    labels = {"serving.knative.dev/revisionUID": world.get(REVISION, V2)["metadata"]["uid"]}
    pod = manifest("v1", "Pod", "theirs", {}, namespace="other", labels=labels)
    ran = {"name": "user-container", "imageID": "app@sha256:0bad"}
    status = {"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [ran]}
    world.put({**pod, "status": {"phase": "Running", **status}})
    assert "0bad" not in str(world.status(REVISION, V2))


def test_a_copy_of_a_placeholder_in_another_namespace_is_not_the_routes():
    world = routed()
    world.put(edited(world.get(SERVICE, "web"), {"metadata": {"namespace": "other", "uid": "copy"}}))
    world.patch(ROUTE, "web", {"spec": {"traffic": [to_revision("b", 100)]}})
    assert traffic(world.get(ROUTE, "web")) == [("b", 100)]
