"""Finding a resource's children and its pod template in a snapshot."""

from shared import kinds, templates
from shared.names import child_name, deployment_name
from shared.resources.argo import Rollout
from shared.resources.core import PodTemplate, Selector, Workload
from shared.resources.istio import VirtualService
from shared.resources.knative import MANAGED_LABEL, Configuration, Revision, Route
from shared.resources.meta import Json
from shared.snapshot import Snapshot


def current_revision_name(configuration: Configuration) -> str:
    """The Revision for this generation: the one that the template names, or else a numbered one."""
    chosen = templates.part(configuration.spec.template, "metadata").get("name")
    if chosen and isinstance(chosen, str):
        return chosen
    return child_name(configuration.name, f"-{configuration.metadata.generation:05d}")


def virtual_service_of(route: Route, snapshot: Snapshot) -> VirtualService | None:
    found = snapshot.virtual_services.get(route.name)
    return found if found and found.controlled_by(route) else None


def deployment_of(revision: Revision, snapshot: Snapshot) -> Workload | None:
    """The Deployment that turnout made for a Revision. One that Knative made is not turnout's."""
    found = snapshot.deployments.get(deployment_name(revision.name))
    return (
        found if found and found.controlled_by(revision) and MANAGED_LABEL in found.metadata.labels else None
    )


def living_revision(name: str, snapshot: Snapshot) -> Revision | None:
    found = snapshot.revisions.get(name)
    return found if found and not found.metadata.deletion_timestamp else None


def workload_of(rollout: Rollout, snapshot: Snapshot) -> Workload | PodTemplate | None:
    """The object that `workloadRef` names."""
    reference = rollout.spec.workload_ref
    kind = kinds.kind_of(reference.api_version, reference.kind) if reference else None
    found = (
        snapshot.get(kinds.Key(kind.id, snapshot.key.namespace, reference.name))
        if kind and reference
        else None
    )
    return found if isinstance(found, Workload | PodTemplate) else None


def template_of(rollout: Rollout, snapshot: Snapshot) -> tuple[Json, str]:
    """A Rollout's pod template, whether its own or its workload's, and the digest of that."""
    if workload := workload_of(rollout, snapshot):
        template = workload.spec.template if isinstance(workload, Workload) else workload.template
        return templates.without_roles(template), workload.digest
    roles = rollout.canary.canary_metadata, rollout.canary.stable_metadata
    return templates.without_roles(rollout.spec.template, *roles), rollout.digest


def selector_of(rollout: Rollout, snapshot: Snapshot) -> Selector:
    workload = workload_of(rollout, snapshot)
    inherited = workload.spec.selector if isinstance(workload, Workload) else None
    return rollout.spec.selector or inherited or Selector()
