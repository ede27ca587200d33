"""What every object has: metadata, owners and conditions."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from shared.kinds import Kind

Json = dict[str, Any]

HANDS_OFF = "turnout.dev/hands-off"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def schema(**keywords: Any) -> Meta:
    """A rule for turnout's own CRDs. Decoding ignores it, since upstream's CRDs admit more."""
    return Meta(extra_json_schema={"kubernetes": keywords})


def cel(*rules: tuple[str, str], **keywords: Any) -> Meta:
    """`schema`, with CEL rules given as (rule, message)."""
    validations = [{"rule": rule, "message": message} for rule, message in rules]
    return schema(**keywords, **{"x-kubernetes-validations": validations})


class Fields(Struct, rename="camel", omit_defaults=True, gc=False):
    """A piece of Kubernetes JSON. That is a tree, so the garbage collector need not track it."""


class SpecFields(Fields, forbid_unknown_fields=True):
    """A piece of a spec. Ignoring a misspelled `steps` or `traffic` would move all traffic at once."""


class OwnerReference(Fields):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False
    block_owner_deletion: bool = False


class Metadata(Fields):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: str = ""
    deletion_timestamp: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[OwnerReference] = []


class Condition(Fields):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    severity: str = ""
    last_transition_time: str = ""
    last_update_time: str = ""


class Conditioned(Fields):
    conditions: list[Annotated[Condition, schema(required=["type", "status"])]] = []

    def condition(self, type: str) -> Condition:
        """The condition of that type. One that is not reported is Unknown."""
        for condition in self.conditions:
            if condition.type == type:
                return condition
        return Condition(type, "Unknown")


class Object(Fields):
    metadata: Metadata = field(default_factory=Metadata)
    # Set by the watcher, in place of the fields that it could not read.
    unreadable: str = ""

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def controller(self) -> OwnerReference | None:
        for owner in self.metadata.owner_references:
            if owner.controller:
                return owner
        return None

    @property
    def hands_off(self) -> bool:
        # In an emergency, `True` or `yes` must work too.
        return self.metadata.annotations.get(HANDS_OFF, "").lower() not in ("", "false")

    def controlled_by(self, owner: "Object") -> bool:
        controller = self.controller
        return controller is not None and controller.uid == owner.metadata.uid

    def as_owner(self, kind: Kind) -> OwnerReference:
        return OwnerReference(kind.api_version, kind.name, self.name, self.metadata.uid, True, True)
