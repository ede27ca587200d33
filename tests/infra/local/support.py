"""Calls and waits that the dev cluster's tests share."""

import secrets

import msgspec
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_fixed

from infra.local.pod_status import ANNOTATION, is_ready
from shared.kinds import DEPLOYMENT, NAMESPACE, POD


async def eventually(probe):
    """Return the first true answer of an async function."""
    async for attempt in AsyncRetrying(
        retry=retry_if_exception_type(AssertionError),
        wait=wait_fixed(0.03),
        stop=stop_after_delay(60),
        reraise=True,
    ):
        with attempt:
            answer = await probe()
            assert answer, "the condition never held"
    return answer


class Api:
    """A client confined to a namespace of its own."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.namespace = f"test-{secrets.token_hex(4)}"

    async def call(self, method, kind, name="", body=None, subresource=""):
        path = kind.path(self.namespace, name, subresource)
        return msgspec.json.decode(await self.cluster.request(method, path, body))

    async def create(self, kind, name, metadata=None, **fields):
        body = {
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "metadata": {"name": name, **(metadata or {})},
        }
        return await self.call("POST", kind, body=body | fields)

    async def create_namespace(self):
        await self.create(NAMESPACE, self.namespace)

    async def create_pod(self, name, image="app:v1", asks=None, **spec):
        metadata = {"annotations": {ANNOTATION: asks}} if asks else {}
        await self.create(POD, name, metadata, spec={"containers": [{"name": "app", "image": image}], **spec})

    async def create_deployment(self, replicas, image="app:v1", metadata=None):
        labels = {"app": "web"}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": image}]}}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        await self.create(DEPLOYMENT, "web", metadata, spec=spec)

    async def pod(self, name, until=is_ready):
        """The pod, once the kubelet has reported on it and `until` holds."""

        async def probe():
            pod = await self.call("GET", POD, name)
            return "conditions" in pod["status"] and until(pod) and pod

        return await eventually(probe)

    async def ready_pods(self, ready, total):
        """The names of the ready pods, once all have been reported on and the counts are these."""

        async def probe():
            pods = (await self.call("GET", POD))["items"]
            names = {pod["metadata"]["name"] for pod in pods if is_ready(pod)}
            assert all("conditions" in pod["status"] for pod in pods)
            assert (len(names), len(pods)) == (ready, total)
            return [names]

        return (await eventually(probe))[0]
