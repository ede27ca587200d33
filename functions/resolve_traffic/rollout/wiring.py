"""How a Rollout's traffic is wired now: the weights, and the hash that each side points at."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from functions.resolve_traffic.rollout import routes
from functions.resolve_traffic.rollout.routes import SIDES, Pick, Sides, Unroutable
from functions.resolve_traffic.rollout.validation import CANARY, ISTIO
from shared.family import template_of
from shared.plans.rollout import Side, Steered
from shared.resources.argo import HASH_LABEL, MANAGED_BY, Rollout, Routing, VirtualServiceRef
from shared.resources.istio import VirtualService, canonical_host, destinations
from shared.resources.meta import Json, Object
from shared.snapshot import Snapshot
from shared.stamps import RolloutStamp, claim_on, stamp_of, stamps_on
from shared.templates import part

# Stands for the hash of a Service or a subset that is missing, and so leads to no pod.
NOWHERE = "?"


@dataclass
class Pointer:
    """The Service and the subset of one side. A hash of "" means that one selects every version."""

    hashes: set[str] = field(default_factory=set)
    moved: float = 0
    # Whether routes that the Rollout does not weight lead here too.
    shared: bool = False


class PodLabels(NamedTuple):
    """What a Service or a subset may select a Rollout's pods by."""

    template: Json
    role_keys: set[str]

    @classmethod
    def of(cls, rollout: Rollout, snapshot: Snapshot) -> Self:
        roles = filter(None, (rollout.canary.canary_metadata, rollout.canary.stable_metadata))
        labels = part(template_of(rollout, snapshot)[0], "metadata", "labels")
        return cls(labels, {key for role in roles for key in role.labels})

    def objections(self, selector: dict[str, str]) -> Iterator[str]:
        for key, value in selector.items():
            if key in self.role_keys:
                # Promotion relabels the new pods while the canary side has all the traffic.
                yield (
                    f"selects {key}={value}, a role label that pods lose while they have traffic; "
                    "remove it there, since the hash tells the sides apart"
                )
            elif key != HASH_LABEL and self.template.get(key) != value:
                yield f"selects {key}={value}, which the pod template lacks"


class Wiring:
    """As much as can be made out. `errors` say what could not."""

    def __init__(self, routing: Routing, labels: PodLabels, snapshot: Snapshot) -> None:
        self.routing, self._labels, self._snapshot = routing, labels, snapshot
        self.pointers: dict[Side, Pointer] = {side: Pointer() for side in SIDES}
        self.steered: list[Steered] = []
        self.picks: list[Pick] = []
        self.errors: list[str] = []
        self.warnings: list[str] = []
        # The managed routes in each VirtualService that has a place for them.
        self.managed: list[set[str]] = []
        self.shifted = 0.0
        # Whether the routes differ from their stamp, so that nobody knows when they last changed.
        self.disturbed = False

        self._follow_service("stable", routing.stable_service)
        self._follow_service("canary", routing.canary_service)
        sides = Sides(routing, snapshot.key.namespace, self._follow_rule())
        for reference in sorted(routing.virtual_services, key=lambda ref: ref.locate(snapshot.key.namespace)):
            try:
                self._follow_virtual_service(reference, sides)
            except Unroutable as error:
                self.errors.append(f'{ISTIO}.virtualService "{reference.name}": {error}')

    @property
    def routed(self) -> bool:
        return bool(self.routing.virtual_services)

    @property
    def known(self) -> bool:
        """Whether every VirtualService could be read. One that could not may send traffic anywhere."""
        return len(self.steered) == len(self.routing.virtual_services)

    def weight(self, side: Side) -> int:
        """A side's largest share in any route."""
        return max((pick.stable if side == "stable" else pick.canary for pick in self.picks), default=0)

    def gains(self, side: Side, canary_weight: int) -> bool:
        """Whether writing that weight would raise this side's share anywhere."""
        at = SIDES.index(side)
        return any(p.route.weights(canary_weight)[at] > (p.stable, p.canary)[at] for p in self.picks)

    def is_at(self, canary_weight: int) -> bool:
        return all(
            p.total == 100 and p.route.weights(canary_weight) == (p.stable, p.canary) for p in self.picks
        )

    def _follow_service(self, side: Side, name: str) -> None:
        if name:
            service, path = self._snapshot.services.get(name), f'{CANARY}.{side}Service: Service "{name}"'
            self._follow(side, service, service.spec.selector if service else {}, path)
            if service and not service.spec.selector:
                self.errors.append(f"{path} has no selector")

    def _follow_rule(self) -> str:
        """Returns the host that the DestinationRule is for."""
        if (reference := self.routing.destination_rule) is None:
            return ""
        rule = self._snapshot.destination_rules.get(reference.name)
        path = f'{ISTIO}.destinationRule: DestinationRule "{reference.name}"'
        for side, name in zip(
            SIDES, (reference.stable_subset_name, reference.canary_subset_name), strict=True
        ):
            subset = next(
                (s for s in (rule.spec.get("subsets", []) if rule else ()) if s.get("name") == name), None
            )
            labels = subset.get("labels", {}) if subset else {}
            self._follow(side, rule if subset else None, labels, f'{path} subset "{name}"' if rule else path)
        return canonical_host(rule.spec.get("host", ""), self._snapshot.key.namespace) if rule else "*"

    def _follow(self, side: Side, holder: Object | None, selector: dict[str, str], path: str) -> None:
        pointer, manager = (
            self.pointers[side],
            holder.metadata.annotations.get(MANAGED_BY) if holder else None,
        )
        if holder is None:
            self.errors.append(f"{path} not found")
        elif manager != self._snapshot.key.name and manager in self._snapshot.rollouts:
            self.errors.append(f'{path} is managed by Rollout "{manager}"')
        else:
            pointer.hashes.add(selector.get(HASH_LABEL, ""))
            pointer.moved = max(pointer.moved, claim_on(holder).pointed.get(side, 0))
            self.errors += [f"{path} {objection}" for objection in self._labels.objections(selector)]
            return
        pointer.hashes.add(NOWHERE)

    def _follow_virtual_service(self, reference: VirtualServiceRef, sides: Sides) -> None:
        namespace, name = reference.locate(sides.namespace)
        if (service := self._snapshot.virtual_service(namespace, name)) is None:
            outside = (
                "" if self._snapshot.policy.sees(namespace) else ", which turnout's --namespace excludes"
            )
            raise Unroutable(f'not found in namespace "{namespace}"{outside}')
        stamp = stamp_of(service, self._snapshot.key, RolloutStamp)
        managed = {*self.routing.managed_routes, *(stamp.managed if stamp else ())}
        picks = routes.pick(service, reference, sides, managed)
        has_http = any(pick.route.protocol == "http" for pick in picks)
        claims = [pick.claim for pick in picks]
        claims += [f"http:{name}" for name in self.routing.managed_routes if has_http]
        self._check_rights(service, claims, sides, has_http and bool(managed))
        # Argo leaves 0/100/20 behind, but 1/0/1 would not survive being rewritten out of 100.
        if stamp is None and any(p.route.foreign and p.stable and p.total != 100 for p in picks):
            raise Unroutable("the weights of a route with other destinations must total 100")

        self.steered.append(Steered(namespace, name, [pick.route for pick in picks], claims))
        self.picks += picks
        present = {route.get("name") for route in service.spec.get("http", []) if has_http} & managed
        self.managed += [present] if has_http else []
        self.shifted = max(self.shifted, stamp.shifted if stamp else 0)
        weight = max(
            destinations(service.spec[p.route.protocol][p.route.index])[p.route.canary][1] for p in picks
        )
        self.disturbed |= (
            stamp is None or stamp.hands_off or (stamp.weight, set(stamp.managed)) != (weight, present)
        )
        for side in filter(
            None, (sides.of(to, namespace) for to in routes.unpicked(service, picks, managed))
        ):
            self.pointers[side].shared = True
        listed = {"http": reference.routes, "tls": reference.tls_routes, "tcp": reference.tcp_routes}
        for protocol in (
            p for p in listed if listed[p] and not any(pick.route.protocol == p for pick in picks)
        ):
            self.warnings.append(f'the {protocol} routes listed for VirtualService "{name}", which has none')

    def _check_rights(
        self, service: VirtualService, claims: list[str], sides: Sides, adds_routes: bool
    ) -> None:
        for stamp in stamps_on(service):
            if stamp.owner == self._snapshot.key and set(claims) <= set(getattr(stamp, "claims", ())):
                break
            if not isinstance(stamp, RolloutStamp):
                raise Unroutable(f"it belongs to {stamp.owner}")
            if stamp.owner != self._snapshot.key and (both := sorted(set(claims) & set(stamp.claims))):
                raise Unroutable(f"route {both[0]} is managed by {stamp.owner}")
        # A managed route goes first, and so takes requests from every route below it.
        namespace = service.metadata.namespace
        if adds_routes and namespace != sides.namespace:
            for route in service.spec["http"]:
                if not route.get("route") or not all(
                    sides.is_home(to, namespace) for to, _ in destinations(route)
                ):
                    raise Unroutable(
                        "managedRoutes in another namespace's VirtualService need every http route there "
                        f'to lead to namespace "{sides.namespace}"'
                    )
