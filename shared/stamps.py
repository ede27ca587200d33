"""What turnout records on the objects that carry traffic. These are stored formats: only add to them.

A stamp changes whenever its owner's intent does, even if no weight moves. That makes a new
`resourceVersion`, which is what stops the late write of an older reconcile.
"""

from typing import TypeVar

import msgspec
from msgspec.json import Decoder

from shared.kinds import Key
from shared.resources.argo import ROLE_METADATA, RoleMetadata, Routing
from shared.resources.knative import HTTP1_PORT
from shared.resources.meta import Fields, Object

STAMPS = "turnout.dev/stamps"
CLAIM = "turnout.dev/claim"

T = TypeVar("T")


class Share(Fields):
    """One target of a Route, resolved. It has no `revision` if there was none to route to."""

    revision: str = ""
    percent: int = 0
    tag: str = ""
    configuration: str = ""
    latest: bool = False
    port: int = HTTP1_PORT
    outgoing: bool = False


class Host(Fields):
    """The main host of a Route, or a tag's."""

    tag: str = ""
    public: bool = False


class _Stamp(Fields, tag_field="kind"):
    namespace: str
    name: str
    generation: int = 0
    hands_off: bool = False


class RouteStamp(_Stamp, tag="Route"):
    split: list[Share] = []
    hosts: list[Host] = []
    # While the split is held: the Revisions that the spec resolves to.
    waiting_for: list[str] = []
    # When the gradual rollout to each Revision began.
    shifts: dict[str, float] = {}
    # The Revision that served before, for `turnout undo`.
    previous: str = ""
    # The tags whose placeholders are labelled private, so that deleting one does not open its host.
    private: list[str] = []

    @property
    def owner(self) -> Key:
        return Key("routes", self.namespace, self.name)


class RolloutStamp(_Stamp, tag="Rollout"):
    step: int | None = None
    abort: bool = False
    stable: str = ""
    canary: str = ""
    # The routes that it holds here, such as `http:primary`.
    claims: list[str] = []
    # The last valid routing, so that an abort works whatever the spec has become.
    routing: Routing = msgspec.field(default_factory=Routing)
    # The canary's weight and the managed routes as last written or seen, and when either last changed.
    weight: int = 0
    managed: list[str] = []
    shifted: float = 0

    @property
    def owner(self) -> Key:
        return Key("rollouts", self.namespace, self.name)


Stamp = RouteStamp | RolloutStamp


class Claim(Fields):
    """On a Service or a DestinationRule whose labels a Rollout points at its ReplicaSets."""

    rollout: str = ""
    # When each side was last pointed elsewhere.
    pointed: dict[str, float] = {}
    subsets: list[str] = []


def _annotation(obj: Object | None, name: str, decoder: Decoder[T]) -> T | None:
    """Anyone can edit an annotation, so one that cannot be read counts as absent."""
    if obj is None or name not in obj.metadata.annotations:
        return None
    try:
        return decoder.decode(obj.metadata.annotations[name])
    except msgspec.DecodeError:
        return None


_STAMPS, _CLAIM, _ROLE = Decoder(list[Stamp]), Decoder(Claim), Decoder(RoleMetadata)


def stamps_on(obj: Object | None) -> list[Stamp]:
    """Oldest first, since the first stamp on a route owns it."""
    return _annotation(obj, STAMPS, _STAMPS) or []


def stamp_of(obj: Object | None, owner: Key, type: type[T]) -> T | None:
    for stamp in stamps_on(obj):
        if isinstance(stamp, type) and stamp.owner == owner:
            return stamp
    return None


def claim_on(obj: Object | None) -> Claim:
    return _annotation(obj, CLAIM, _CLAIM) or Claim()


def role_on(replica_set: Object) -> RoleMetadata:
    """The role metadata that was added to a ReplicaSet's template."""
    return _annotation(replica_set, ROLE_METADATA, _ROLE) or RoleMetadata()


def encode(value: object) -> str:
    return msgspec.json.encode(value).decode()
