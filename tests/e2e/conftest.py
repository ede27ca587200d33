"""One dev cluster for all end-to-end tests, one turnout per module, and one namespace per test.

`TURNOUT_TEST_CRDS` may name a folder of upstream CRDs to use instead of turnout's own.
`TURNOUT_TEST_ROLES=1` runs each part alone, under the roles and the NATS users that infra/deploy ships.
"""

import itertools
import os
from pathlib import Path

import pytest

from infra.crds import own_crds
from infra.local.crds import read_crds
from infra.local.istio import stand_in_crds
from infra.local.servers import LocalCluster
from shared import kinds
from shared.cluster import Cluster
from tests import manifests
from tests.e2e.kube import Kube
from tests.e2e.monitor import Monitor
from tests.e2e.pipeline import Pipeline
from tests.e2e.roles import ConfinedPipeline
from tests.e2e.shipped import install_roles

DRAIN_DELAY = 0.5
_numbers = itertools.count()


@pytest.fixture(scope="session")
def upstream():
    """The folder of upstream CRDs, or None if the tests run on turnout's own."""
    folder = os.environ.get("TURNOUT_TEST_CRDS")
    return Path(folder) if folder else None


@pytest.fixture(scope="session")
async def local(tmp_path_factory, upstream):
    crds = read_crds(upstream) if upstream else [*own_crds(), *stand_in_crds()]
    async with LocalCluster(tmp_path_factory.mktemp("cluster"), crds, nats=False, audit=True) as servers:
        yield servers


@pytest.fixture(scope="session")
async def cluster(local):
    async with Cluster(local.kubeconfig, agent="tests") as client:
        await client.request("POST", kinds.NAMESPACE.path(), {"metadata": {"name": "istio-system"}})
        await Kube(client, "istio-system").create(manifests.gateway("public", "istio-system"))
        yield client


@pytest.fixture(scope="session")
async def roles(local, cluster, tmp_path_factory):
    """A kubeconfig for each part, or None if the parts run as one, as the admin."""
    if os.environ.get("TURNOUT_TEST_ROLES") != "1":
        return None
    # The watchers' Lease is in the kubeconfig's namespace, so that is where its Role must be.
    return await install_roles(local, cluster, tmp_path_factory.mktemp("roles"), "default")


@pytest.fixture(scope="module")
async def turnout(request, local, cluster, roles, tmp_path_factory):
    """A module may add options in `OPTIONS`. Debug logs show even reconciles that write nothing."""
    options = ["--domain=example.com", "--gateway=istio-system/public", f"--drain-delay={DRAIN_DELAY}s"]
    options += ["--log-level=debug", *getattr(request.module, "OPTIONS", ())]
    arguments = local, tmp_path_factory.mktemp("turnout"), options
    async with ConfinedPipeline(*arguments, roles) if roles else Pipeline(*arguments) as pipeline:
        yield pipeline


@pytest.fixture
async def namespaces(cluster):
    """Makes namespaces, and afterwards deletes what a later module's turnout would pick up in them."""
    made = []

    async def make():
        made.append(f"test-{next(_numbers)}")
        await cluster.request("POST", kinds.NAMESPACE.path(), {"metadata": {"name": made[-1]}})
        return Kube(cluster, made[-1])

    yield make
    for namespace, kind in itertools.product(made, (kinds.KNATIVE_SERVICE, *kinds.RECONCILED)):
        await cluster.request("DELETE", kind.path(namespace))


@pytest.fixture
async def kube(namespaces):
    """A namespace of the test's own. The test fails if a write of turnout's there opens a black hole."""
    own = await namespaces()
    async with Monitor(own, DRAIN_DELAY) as own.monitor:
        yield own
    assert own.monitor.faults() == []
