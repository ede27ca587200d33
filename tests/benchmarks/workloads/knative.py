"""The little that the driver reads of a Route or a Knative Service."""

from msgspec import Struct, field

from tests.benchmarks.tracker import Object


class Condition(Struct, gc=False):
    type: str
    status: str
    reason: str = ""


class Target(Struct, rename="camel", gc=False):
    revision_name: str = ""
    percent: int = 0


class Status(Struct, rename="camel", gc=False):
    observed_generation: int = 0
    conditions: list[Condition] = []
    traffic: list[Target] = []


class Routed(Object):
    status: Status = field(default_factory=Status)


def serving(split):
    """The test for Ready, at the current generation, with exactly this split."""

    def test(obj):
        status = obj.status
        return (
            status.observed_generation == obj.metadata.generation
            and {target.revision_name: target.percent for target in status.traffic} == split
            and any(c.type == "Ready" and c.status == "True" for c in status.conditions)
        )

    return test
