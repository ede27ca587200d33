"""From a Route's targets to Revisions, and whether each of those can take traffic."""

from typing import NamedTuple

from shared.family import deployment_of, living_revision
from shared.names import deployment_name
from shared.plans.route import Finding
from shared.resources.knative import CONFIGURATION_LABEL, HTTP1_PORT, SERVICE_LABEL, Route, Target
from shared.snapshot import Snapshot
from shared.stamps import Share


class Resolved(NamedTuple):
    share: Share
    finding: Finding | None

    @property
    def absent(self) -> bool:
        return self.finding is not None and self.finding.cause.endswith("-missing")


def resolve(target: Target, route: Route, snapshot: Snapshot) -> Resolved:
    name = target.revision_name
    if not name and (configuration := snapshot.configurations.get(target.configuration_name)):
        name = configuration.status.latest_ready_revision_name
    share = share_of(name, target.percent or 0, target.tag, not target.revision_name, snapshot)
    share.configuration = target.configuration_name or share.configuration
    if not name:
        return Resolved(share, _without_revision(target.configuration_name, snapshot))
    trespass = _trespass(route, name, snapshot) if target.revision_name else None
    return Resolved(share, trespass or unreadiness(name, snapshot))


def share_of(name: str, percent: int, tag: str, latest: bool, snapshot: Snapshot) -> Share:
    revision = snapshot.revisions.get(name)
    configuration = revision.metadata.labels.get(CONFIGURATION_LABEL, "") if revision else ""
    return Share(name, percent, tag, configuration, latest, revision.port if revision else HTTP1_PORT)


def unreadiness(name: str, snapshot: Snapshot) -> Finding | None:
    """`Active` plays no part: an idle Revision is a ready one."""
    revision = living_revision(name, snapshot)
    if revision is None:
        return Finding("revision-missing", f'Revision "{name}" referenced in traffic not found.', name)
    if (ready := revision.ready.status) == "False":
        return Finding("revision-failed", f'Revision "{name}" failed to become ready.', name)
    if ready != "True":
        return Finding("revision-waiting", f'Revision "{name}" is not yet ready.', name)
    return None


def cannot_gain(name: str, snapshot: Snapshot) -> Finding | None:
    """Why a Revision's share may not rise now."""
    if finding := unreadiness(name, snapshot):
        return finding
    if "service" not in snapshot.policy.kinds:
        return None
    revision = snapshot.revisions[name]
    deployment = deployment_of(revision, snapshot)
    if deployment is None and deployment_name(name) in snapshot.deployments:
        return None  # Someone else runs its pods.
    # While it is marked idle, its pods may be on their way out.
    if revision.marked_idle:
        return Finding("revision-waiting", f'Revision "{name}" is idle, and is being woken.', name)
    if deployment is None or deployment.ready == 0:
        return Finding("revision-waiting", f'Revision "{name}" has no ready pod.', name)
    return None


def _without_revision(name: str, snapshot: Snapshot) -> Finding:
    configuration = snapshot.configurations.get(name)
    if configuration is None:
        return Finding(
            "configuration-missing", f'Configuration "{name}" referenced in traffic not found.', name
        )
    if configuration.ready.status == "False":
        return Finding(
            "configuration-failed", f'Configuration "{name}" does not have any ready Revision.', name
        )
    message = f'Configuration "{name}" is waiting for a Revision to become ready.'
    return Finding("configuration-waiting", message, name)


def _trespass(route: Route, name: str, snapshot: Snapshot) -> Finding | None:
    """A Service's Route may pin only that Service's Revisions."""
    service, revision = route.metadata.labels.get(SERVICE_LABEL), living_revision(name, snapshot)
    if not service or revision is None or (owner := revision.metadata.labels.get(SERVICE_LABEL)) == service:
        return None
    if owner:
        message = f'Revision "{name}" belongs to Service "{owner}", not Service "{service}".'
    else:
        message = f'Revision "{name}" does not belong to Service "{service}".'
    return Finding("revision-not-owned", message, name)
