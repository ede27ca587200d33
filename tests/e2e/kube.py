"""One test's namespace on the real API server."""

import msgspec

from shared import kinds
from shared.errors import ApiError
from tests.manifests import state
from tests.waiting import PATIENCE, until


class Kube:
    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace
        # The versions that the test itself wrote, which the monitor does not blame on turnout.
        self.own_versions = set()

    async def call(self, method, path, body=None, **options):
        reply = msgspec.json.decode(await self.cluster.request(method, path, body, **options))
        if method != "GET":
            self.own_versions.add(reply.get("metadata", {}).get("resourceVersion"))
        return reply

    async def create(self, *objects):
        """Create each as kubectl would, then write its status, if it has one. Returns the last."""
        for obj in objects:
            kind = kinds.kind_of(obj["apiVersion"], obj["kind"])
            namespace = obj["metadata"].get("namespace", self.namespace)
            path = kind.path(namespace).replace(kind.api_version, obj["apiVersion"], 1)
            made = await self.call(
                "POST", path, {key: value for key, value in obj.items() if key != "status"}
            )
            if "status" in obj:
                made = await self.patch(
                    kind, obj["metadata"]["name"], {"status": obj["status"]}, "status", namespace
                )
        return made

    async def get(self, kind, name, namespace=None):
        """The object, or None."""
        try:
            return await self.call("GET", kind.path(namespace or self.namespace, name))
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def list(self, kind, **params):
        return (await self.call("GET", kind.path(self.namespace), params=params))["items"]

    async def patch(self, kind, name, patch, subresource="", namespace=None):
        return await self.call("PATCH", kind.path(namespace or self.namespace, name, subresource), patch)

    async def delete(self, kind, name, **options):
        await self.call("DELETE", kind.path(self.namespace, name), options)

    async def wait(self, kind, name, read=bool, wanted=True, timeout=PATIENCE, namespace=None):
        """Wait until `read` of the object gives `wanted`, and return that very version of it."""
        found = None

        async def look():
            nonlocal found
            found = await self.get(kind, name, namespace)
            return found and read(found)

        try:
            await until(look, wanted, timeout)
        except AssertionError as error:
            error.add_note(f"{kind.name} {name} has status {found and found.get('status')}")
            raise
        return found

    async def wait_state(self, kind, name, status="True", reason="", type="Ready"):
        return await self.wait(kind, name, lambda obj: state(obj, type), (status, reason))

    async def wait_gone(self, kind, name):
        await until(lambda: self.get(kind, name), None)
