"""Steps on the Knative Service `app`, on the real API server."""

from shared.kinds import DEPLOYMENT, KNATIVE_SERVICE, VIRTUAL_SERVICE
from tests.manifests import split, state, traffic
from tests.services import READY, app, edit, verdicts


async def serve(kube, first=None, **metadata):
    await kube.create(app(first, **metadata))
    return await kube.wait_state(KNATIVE_SERVICE, "app")


async def release(kube, next_template=None, *targets):
    await kube.patch(KNATIVE_SERVICE, "app", edit(next_template, *targets))


async def routed(kube):
    return split(await kube.get(VIRTUAL_SERVICE, "app"))


async def wait_serving(kube, wanted, ready=READY):
    """Wait for the Service to report this split, and check that it is the one in force."""
    found = await kube.wait(KNATIVE_SERVICE, "app", lambda s: (dict(traffic(s)), state(s)), (wanted, ready))
    assert await routed(kube) == {name: percent for name, percent in wanted.items() if percent}
    return found


async def wait_replicas(kube, revision, wanted):
    """Returns the Deployment, once it has that many pods."""

    def counts(deployment):
        return deployment["spec"]["replicas"], deployment["status"].get("replicas", 0)

    return await kube.wait(DEPLOYMENT, f"{revision}-deployment", counts, (wanted, wanted))


async def ever(kube, kind=KNATIVE_SERVICE, name="app"):
    """Each value that Ready has had."""
    await kube.monitor.catch_up(kind)
    return verdicts(kube.monitor.history(kind, name))


async def create_core(kube, kind, spec):
    """Create an object of a kind that turnout has no use for. Returns its path."""
    path = f"/api/v1/namespaces/{kube.namespace}/{kind.lower()}s"
    await kube.call(
        "POST", path, {"apiVersion": "v1", "kind": kind, "metadata": {"name": "it"}, "spec": spec}
    )
    return f"{path}/it"
