"""What is watched, whose resources are served, and their snapshots: whole, reduced or refused."""

from typing import Any

import msgspec
from msgspec.structs import replace

from functions.watcher import terms
from functions.watcher.references import GATHER
from functions.watcher.selection import NoCrd, Selection
from shared import kinds
from shared.kinds import KINDS, Kind
from shared.limits import MAX_SNAPSHOT_BYTES
from shared.resources import argo, knative
from shared.resources.meta import Object
from shared.settings import Policy

API_OF = {
    kinds.ROUTE.id: "route",
    kinds.KNATIVE_SERVICE.id: "service",
    kinds.CONFIGURATION.id: "service",
    kinds.REVISION.id: "service",
    kinds.ROLLOUT.id: "rollout",
}
_ROUTING = (kinds.VIRTUAL_SERVICE, kinds.SERVICE)
_ROUTES = (kinds.ROUTE, kinds.CONFIGURATION, kinds.REVISION, *_ROUTING)
_WATCHED = {
    "route": _ROUTES,
    "service": (*_ROUTES, kinds.KNATIVE_SERVICE, kinds.DEPLOYMENT, kinds.AUTOSCALER, kinds.REVISION_POD),
    "rollout": (
        *(kinds.ROLLOUT, *_ROUTING, kinds.DESTINATION_RULE),
        *(kinds.REPLICA_SET, kinds.ROLLOUT_POD, kinds.DEPLOYMENT, kinds.POD_TEMPLATE),
    ),
}


def watched(policy: Policy) -> list[Kind]:
    found = [kind for api in policy.kinds for kind in _WATCHED[api]]
    if "route" in policy.kinds and (policy.gateway or policy.local_gateway):
        found.append(kinds.GATEWAY)
    if not policy.namespace:
        found.append(kinds.LEASE)
    return list(dict.fromkeys(found))


def rival_term(api: str, policy: Policy) -> str:
    return terms.rivals(api, policy.instance_id if api == "rollout" else "")


def _too_large(snapshot: bytes, outgrown: bool) -> str:
    if len(snapshot) > MAX_SNAPSHOT_BYTES:
        return (
            f"With the objects that it refers to, it is {len(snapshot) // 1024} KiB, "
            f"and the limit is {MAX_SNAPSHOT_BYTES // 1024} KiB."
        )
    if outgrown:
        return "With the objects that it refers to and its plan, it is too large for one message."
    return ""


class Gathering(Selection):
    """One snapshot in the making."""

    generation = 0

    def snapshot(self, now: float, outgrown: bool = False) -> bytes | None:
        """The encoded snapshot, or None if there is nothing for turnout to look at.

        `outgrown` says that a whole one was tried, and left no room for what the functions add.
        """
        api = API_OF[self.key.kind]
        if api not in self.policy.kinds or self.key.kind in self._cache.absent:
            return None
        if self.any(rival_term(api, self.policy)):
            return None
        resource = self.load(KINDS[self.key.kind], self.key.name, whole=True)
        if not self._ours(resource):
            return None
        self.generation = resource.metadata.generation if resource else 0
        try:
            GATHER[self.key.kind](self, resource)
            encoded = self._encode(now)
            if not (refusal := _too_large(encoded, outgrown)):
                return encoded
        except NoCrd as error:
            refusal = str(error)
        if resource is None:
            return None
        if reduced := self._for_emergency(resource, refusal, now):
            return reduced
        alone = replace(resource, spec=type(resource.spec)())
        self.fields = {"refusal": refusal, self.key.kind: {self.key.name: alone}}
        return self._encode(now)

    def _for_emergency(self, resource: Any, refusal: str, now: float) -> bytes | None:
        """A snapshot with just enough to abort an update or close a host, if that much can be had."""
        specs: list[Any] = []
        if isinstance(resource, argo.Rollout) and resource.status.aborted:
            specs, self._needs_crds = [_without_update(resource), argo.RolloutSpec()], False
        elif isinstance(resource, knative.Route | knative.KnativeService):
            specs = [type(resource.spec)()]
        for spec in specs:
            self.fields = {}
            stand_in = replace(resource, spec=spec, unreadable=refusal)
            try:
                GATHER[self.key.kind](self, stand_in)
            except NoCrd:
                return None
            self.put(self.key, stand_in)
            if len(encoded := self._encode(now)) <= MAX_SNAPSHOT_BYTES:
                return encoded
        return None

    def _ours(self, resource: Object | None) -> bool:
        if self.key.kind != kinds.ROLLOUT.id:
            return resource is not None and not resource.metadata.deletion_timestamp
        if resource is None:
            return self.any(terms.marked(self.key.namespace, self.key.name))
        return resource.metadata.labels.get(argo.INSTANCE_LABEL, "") == self.policy.instance_id

    def _encode(self, now: float) -> bytes:
        return msgspec.json.encode({"key": self.key, "now": now, "policy": self.policy, **self.fields})


def _without_update(rollout: argo.Rollout) -> argo.RolloutSpec:
    """Its size and its routing, without the template, the steps and the roles."""
    canary = rollout.spec.strategy.canary
    if canary:
        canary = replace(canary, steps=[], analysis=None, canary_metadata=None, stable_metadata=None)
    return argo.RolloutSpec(rollout.spec.replicas, strategy=replace(rollout.spec.strategy, canary=canary))
