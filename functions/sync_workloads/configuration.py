"""A Configuration's Revisions."""

from collections.abc import Iterator

from msgspec.structs import replace

from shared.kinds import CONFIGURATION, REVISION
from shared.merge_patch import without_nulls
from shared.plans.knative import ConfigurationPlan
from shared.resources import knative
from shared.resources.core import TEMPLATE_DIGEST
from shared.snapshot import Snapshot
from shared.templates import part
from shared.writes import Write, change, create


def writes(
    configuration: knative.Configuration, plan: ConfigurationPlan, snapshot: Snapshot
) -> Iterator[Write]:
    if plan.create:
        template, own = without_nulls(configuration.spec.template), configuration.metadata
        inherited = (knative.SERVICE_LABEL, knative.SERVICE_UID_LABEL)
        labels = {
            **{
                key: value
                for key, value in part(template, "metadata", "labels").items()
                if key not in inherited
            },
            **{key: own.labels[key] for key in inherited if key in own.labels},
            knative.CONFIGURATION_LABEL: own.name,
            knative.CONFIGURATION_UID_LABEL: own.uid,
            knative.GENERATION_LABEL: str(own.generation),
            knative.ROUTING_STATE_LABEL: "active",
        }
        annotations = {**part(template, "metadata", "annotations"), TEMPLATE_DIGEST: configuration.digest}
        metadata = {"labels": labels, "annotations": annotations}
        write = create(REVISION, CONFIGURATION, configuration, plan.create, metadata, spec=template["spec"])
        # If a quota refuses it, collecting is what makes room.
        yield replace(write, independent=True)
    for name in plan.collect:
        yield replace(change("delete", REVISION, snapshot.revisions[name]), independent=True)
