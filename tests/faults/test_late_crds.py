from infra.local.crds import install_crds
from infra.local.servers import LocalCluster
from shared import kinds
from shared.cluster import Cluster
from tests import manifests
from tests.e2e.kube import Kube
from tests.e2e.pipeline import Pipeline
from tests.faults.crds import crds_under_test
from tests.faults.proxy import Proxy
from tests.faults.support import READY, Port, create_route, routed
from tests.waiting import until


async def test_crds_that_appear_after_the_start_are_served(tmp_path):
    def crds(group):
        return [crd for crd in crds_under_test() if crd["spec"]["group"] == group]

    port = Port()
    async with (
        LocalCluster(tmp_path / "cluster", controllers=False, kubelet=False, nats=False) as local,
        Cluster(local.kubeconfig, agent="tests") as cluster,
        Proxy(local, tmp_path) as proxy,
        Pipeline(
            local, tmp_path, ["--kinds=route", port.option], env={"KUBECONFIG": str(proxy.kubeconfig)}
        ) as turnout,
    ):
        await until(
            lambda: [line["reason"] for line in turnout.logs("not serving")], ["its CRD is not installed"]
        )
        # An absent kind is no fault, before an outage or after it.
        await until(port.readiness, READY)
        proxy.rule = lambda request: 503 if request.path.endswith("/routes") else None
        await until(port.readiness, (503, "watcher: the proxy says 503\n"))
        proxy.mend()
        await until(port.readiness, READY)

        kube = Kube(cluster, "default")
        await install_crds(cluster, crds(kinds.ROUTE.group))
        await create_route(kube)
        wanted = "The CRD virtualservices.networking.istio.io is not installed."
        await kube.wait(kinds.ROUTE, "web", lambda route: manifests.condition(route).get("message"), wanted)
        await install_crds(cluster, crds(kinds.VIRTUAL_SERVICE.group))
        await routed(kube, 50)
        await until(lambda: turnout.logs("serving")[-1]["kinds"], ["Route"])
