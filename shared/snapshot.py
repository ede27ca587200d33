"""All that a decision may know: one resource, what it refers to, whatever carries its stamp, and the time."""

from typing import cast

from msgspec import Struct

from shared.kinds import Key
from shared.resources.argo import Rollout
from shared.resources.core import Autoscaler, Pod, PodTemplate, Service, Workload
from shared.resources.istio import DestinationRule, Gateway, VirtualService
from shared.resources.knative import Configuration, KnativeService, Revision, Route
from shared.resources.meta import Object
from shared.settings import Policy


def slot(home: str, namespace: str, name: str) -> str:
    """Objects are filed by name, or by `namespace/name` if they are outside the resource's namespace."""
    return name if namespace == home else f"{namespace}/{name}"


class Snapshot(Struct, omit_defaults=True):
    key: Key
    now: float
    policy: Policy
    # Why the watcher could not take a whole snapshot. If set, only the resource is here.
    refusal: str = ""
    # Facts from the watcher's index, where the objects behind them would be too many to send.
    in_use: list[str] = []
    routed: bool = False
    awaits_traffic: bool = False

    routes: dict[str, Route] = {}
    knative_services: dict[str, KnativeService] = {}
    configurations: dict[str, Configuration] = {}
    revisions: dict[str, Revision] = {}
    rollouts: dict[str, Rollout] = {}
    virtual_services: dict[str, VirtualService] = {}
    destination_rules: dict[str, DestinationRule] = {}
    gateways: dict[str, Gateway] = {}
    services: dict[str, Service] = {}
    deployments: dict[str, Workload] = {}
    replica_sets: dict[str, Workload] = {}
    pod_templates: dict[str, PodTemplate] = {}
    autoscalers: dict[str, Autoscaler] = {}
    revision_pods: dict[str, Pod] = {}
    rollout_pods: dict[str, Pod] = {}

    def get(self, key: Key) -> Object | None:
        objects = cast(dict[str, Object], getattr(self, key.kind, {}))
        return objects.get(slot(self.key.namespace, key.namespace, key.name))

    def virtual_service(self, namespace: str, name: str) -> VirtualService | None:
        return self.virtual_services.get(slot(self.key.namespace, namespace, name))
