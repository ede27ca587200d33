from shared.kinds import ROUTE, SERVICE, VIRTUAL_SERVICE
from tests.manifests import gateway, revision, route, to_revision

OPTIONS = ["--kinds=route", "--local-gateway=istio-system/local", "--cluster-domain=corp.internal"]


async def test_placeholders_lead_to_the_local_gateway_and_are_put_back(turnout, kube):
    await kube.create(revision("rev-1"), route("web", to_revision("rev-1", 100)))
    await kube.wait_state(ROUTE, "web", "False", "GatewayMissing")
    await kube.create(gateway("local", "istio-system"))
    found = await kube.wait_state(ROUTE, "web")
    assert found["status"]["address"]["url"] == f"http://web.{kube.namespace}.svc.corp.internal"
    assert "istio-system/local" in (await kube.get(VIRTUAL_SERVICE, "web"))["spec"]["gateways"]

    await kube.patch(SERVICE, "web", {"spec": {"type": "ClusterIP", "externalName": None}})
    target = "local.istio-system.svc.corp.internal"
    await kube.wait(SERVICE, "web", lambda service: service["spec"].get("externalName"), target)
