"""The one way that a VirtualService is changed: its routes and its owner's stamp, in a single write."""

from shared import merge_patch
from shared.kinds import VIRTUAL_SERVICE, Key
from shared.resources.istio import PROTOCOLS, VirtualService, with_zero_weights
from shared.resources.meta import Json
from shared.stamps import STAMPS, Stamp, encode, stamps_on
from shared.writes import Write, change


def edit(service: VirtualService, spec: Json, owner: Key, stamp: Stamp | None) -> Write | None:
    """The write that gives it this spec and stamp, if it lacks either. Others' stamps keep their place."""
    old = stamps_on(service)
    new = [stamp if other.owner == owner else other for other in old]
    if not any(other.owner == owner for other in old):
        new.append(stamp)
    patch: Json = {}
    if differs(service.spec, spec):
        patch["spec"] = merge_patch.diff(service.spec, spec)
    if (stamps := list(filter(None, new))) != old:
        patch["metadata"] = {"annotations": {STAMPS: encode(stamps) if stamps else None}}
    return change("patch", VIRTUAL_SERVICE, service, patch) if patch else None


def differs(old: Json, new: Json) -> bool:
    return old != new and _comparable(old) != _comparable(new)


def _comparable(spec: Json) -> Json:
    return {**spec, **{p: [with_zero_weights(route) for route in spec.get(p, [])] for p in PROTOCOLS}}
