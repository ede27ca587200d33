import pytest

from infra.local.istio import stand_in_crds
from infra.local.servers import LocalCluster
from shared.cluster import Cluster
from tests.infra.local.support import Api


@pytest.fixture(scope="session")
async def dev_cluster(tmp_path_factory):
    """These tests restart servers, so they share a cluster only with each other."""
    async with LocalCluster(tmp_path_factory.mktemp("dev"), stand_in_crds(), audit=True) as local:
        yield local


@pytest.fixture
async def api(dev_cluster):
    async with Cluster(dev_cluster.kubeconfig) as cluster:
        api = Api(cluster)
        await api.create_namespace()
        yield api
