"""Knative Services, with their Deployments and simulated pods."""

from statistics import median

from shared import kinds
from tests import manifests
from tests.benchmarks.stage import for_each, timed
from tests.benchmarks.workloads.knative import Routed, serving


def _on_revision(number):
    return lambda service: serving({f"{service.metadata.name}-{number:05}": 100})(service)


class Services:
    def __init__(self, stage, namespace, size, container=None):
        self.stage, self.namespace, self._container = stage, namespace, container or {}
        self.names = [f"app-{number:05}" for number in range(size)]

    def manifest(self, name, version=1):
        template = manifests.template(f"app:v{version}", **self._container)
        return manifests.edited(manifests.knative_service(name), {"spec": {"template": template}})

    def documents(self):
        return [self.manifest(name) for name in self.names]

    async def prepare(self):
        await self.stage.create_namespace(self.namespace)
        self._tracker = self.stage.track(kinds.KNATIVE_SERVICE, self.namespace, Routed)
        return self

    async def create(self, names=None):
        names = names or self.names
        await for_each(names, lambda name: self.stage.create(self.namespace, self.manifest(name)))
        await self._tracker.until(names, _on_revision(1))

    async def _edit(self, name, version):
        patch = {"spec": self.manifest(name, version)["spec"]}
        await self.stage.patch(kinds.KNATIVE_SERVICE, self.namespace, name, patch)
        await self._tracker.until([name], _on_revision(version))

    async def latency(self, samples):
        """The median time from a new image to Ready on its Revision."""
        return median([await timed(self._edit(self.names[0], 2 + sample)) for sample in range(samples)])

    def confirm(self):
        self._tracker.confirm(self.names, _on_revision(1))
