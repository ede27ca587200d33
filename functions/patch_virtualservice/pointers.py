"""The hashes in a Rollout's Services and DestinationRule, which say what pods each side leads to."""

from collections.abc import Iterator

from shared.kinds import DESTINATION_RULE, SERVICE, Kind
from shared.message import Clock
from shared.plans.rollout import Side, Traffic
from shared.resources.argo import HASH_LABEL, MANAGED_BY
from shared.resources.core import Service
from shared.resources.istio import DestinationRule
from shared.resources.meta import Json, Object
from shared.snapshot import Snapshot
from shared.stamps import CLAIM, Claim, claim_on, encode
from shared.writes import Write, change


def writes(traffic: Traffic, snapshot: Snapshot, clock: Clock) -> Iterator[Write]:
    routing, name = traffic.routing, snapshot.key.name
    services: dict[str, Side] = {routing.stable_service: "stable", routing.canary_service: "canary"}
    rule = routing.destination_rule
    holders: list[tuple[Kind, Service | DestinationRule, dict[str, Side]]] = []
    # By name, so that of two Rollouts that want the same two Services, one gets both.
    for _, service in sorted(snapshot.services.items()):
        holders.append(
            (SERVICE, service, {service.name: services[service.name]} if service.name in services else {})
        )
    for found in snapshot.destination_rules.values():
        named = rule and rule.name == found.name
        sides: dict[str, Side] = (
            {rule.stable_subset_name: "stable", rule.canary_subset_name: "canary"} if rule else {}
        )
        holders.append((DESTINATION_RULE, found, sides if named else {}))

    for kind, holder, sides in holders:
        ours = claim_on(holder).rollout == name
        if sides and (traffic.claim or ours) and not _taken(holder, snapshot):
            patch = _point(holder, sides, traffic, name, clock)
        elif not sides and traffic.claim and ours:
            patch = _release(holder, name)
        else:
            continue
        if patch:
            yield change("patch", kind, holder, patch)


def _taken(holder: Object, snapshot: Snapshot) -> bool:
    manager = holder.metadata.annotations.get(MANAGED_BY)
    return manager != snapshot.key.name and manager in snapshot.rollouts


def _point(
    holder: Service | DestinationRule, sides: dict[str, Side], traffic: Traffic, name: str, clock: Clock
) -> Json:
    old, present = claim_on(holder), _hashes(holder)
    moves = {
        part: traffic.point[side] for part, side in sides.items() if side in traffic.point and part in present
    }
    moves = {part: target for part, target in moves.items() if present[part] != target}
    # A subset that the Rollout has stopped naming would otherwise keep a hash whose pods are going.
    dropped = dict.fromkeys(part for part in old.subsets if part not in sides and traffic.claim)
    subsets = sorted(sides) if isinstance(holder, DestinationRule) else []
    claim = Claim(
        name,
        old.pointed | {sides[part]: clock() for part in moves},
        subsets if traffic.claim else old.subsets,
    )
    if claim == old and not moves and holder.metadata.annotations.get(MANAGED_BY) == name:
        return {}
    annotations = {CLAIM: encode(claim), MANAGED_BY: name}
    return {"metadata": {"annotations": annotations}, **_with_hashes(holder, {**dropped, **moves})}


def _release(holder: Service | DestinationRule, name: str) -> Json:
    if holder.metadata.annotations.get(MANAGED_BY, name) != name:
        return {"metadata": {"annotations": {CLAIM: None}}}
    parts = claim_on(holder).subsets if isinstance(holder, DestinationRule) else [holder.name]
    return {
        "metadata": {"annotations": {CLAIM: None, MANAGED_BY: None}},
        **_with_hashes(holder, dict.fromkeys(parts)),
    }


def _hashes(holder: Service | DestinationRule) -> dict[str, str]:
    if isinstance(holder, Service):
        return {holder.name: holder.spec.selector.get(HASH_LABEL, "")}
    # Of two subsets with one name, Istio takes the first.
    subsets = reversed(holder.spec.get("subsets", []))
    return {subset.get("name"): subset.get("labels", {}).get(HASH_LABEL, "") for subset in subsets}


def _with_hashes(holder: Service | DestinationRule, hashes: dict[str, str | None]) -> Json:
    """A patch that sets the hash of the Service, or of these subsets. None takes it off."""
    if not hashes.keys() & _hashes(holder).keys():
        return {}
    if isinstance(holder, Service):
        return {"spec": {"selector": {HASH_LABEL: hashes[holder.name]}}}
    subsets = [
        _subset(s, hashes[s["name"]]) if s.get("name") in hashes else s for s in holder.spec["subsets"]
    ]
    return {"spec": {"subsets": subsets}}


def _subset(subset: Json, target: str | None) -> Json:
    labels = {
        key: value
        for key, value in {**subset.get("labels", {}), HASH_LABEL: target}.items()
        if value is not None
    }
    return {key: value for key, value in {**subset, "labels": labels}.items() if key != "labels" or labels}
