"""A Rollout's ReplicaSets and pods."""

from collections.abc import Iterator

import msgspec

from functions.sync_workloads import roles
from shared.family import selector_of, template_of, workload_of
from shared.kinds import DEPLOYMENT, REPLICA_SET, ROLLOUT, ROLLOUT_POD
from shared.plans.rollout import ReplicaSetChange, Workloads
from shared.resources import argo
from shared.resources.argo import Rollout
from shared.resources.core import TEMPLATE_DIGEST, Workload
from shared.resources.meta import Json
from shared.snapshot import Snapshot
from shared.stamps import encode
from shared.templates import part
from shared.writes import Write, change, create


def writes(rollout: Rollout, plan: Workloads, snapshot: Snapshot, routed: bool) -> Iterator[Write]:
    """Unless the routing was written, pods are only added. What may be refused for good comes last."""
    for wanted in plan.changes:
        replica_set = snapshot.replica_sets[wanted.name]
        if routed or wanted.replicas is None or wanted.replicas > replica_set.spec.replicas:
            yield change("patch", REPLICA_SET, replica_set, _patch(wanted, replica_set, rollout))
    if not routed:
        return
    if plan.annotate:
        yield from _annotate(rollout, plan.revision, snapshot)
    for name in plan.delete:
        yield change("delete", REPLICA_SET, snapshot.replica_sets[name])
    if plan.workload_replicas is not None and (workload := workload_of(rollout, snapshot)):
        yield change("patch", DEPLOYMENT, workload, {"spec": {"replicas": plan.workload_replicas}})
    for name in plan.evict:
        yield change("evict", ROLLOUT_POD, snapshot.rollout_pods[name])
    if plan.roles is not None:
        kept = {name: role for name, role in plan.roles.items() if name not in plan.delete}
        yield from roles.writes(rollout, kept, snapshot, leaving=plan.evict)
    if plan.create_hash:
        yield _create(rollout, plan, snapshot)


def _patch(wanted: ReplicaSetChange, replica_set: Workload, rollout: Rollout) -> Json:
    metadata: Json = {"annotations": wanted.annotations}
    if wanted.adopt:
        metadata["ownerReferences"] = [*replica_set.metadata.owner_references, rollout.as_owner(ROLLOUT)]
    spec = {"replicas": wanted.replicas, "minReadySeconds": wanted.min_ready_seconds}
    return {
        "metadata": metadata,
        "spec": {field: value for field, value in spec.items() if value is not None},
    }


def _annotate(rollout: Rollout, revision: int, snapshot: Snapshot) -> Iterator[Write]:
    annotations = {argo.REVISION: str(revision)}
    if workload := workload_of(rollout, snapshot):
        annotations[argo.WORKLOAD_GENERATION] = str(workload.metadata.generation)
    patch: Json = {}
    if not annotations.items() <= rollout.metadata.annotations.items():
        patch["metadata"] = {"annotations": annotations}
    # The scale subresource, and so an autoscaler, needs it written out.
    if rollout.spec.replicas is None:
        patch["spec"] = {"replicas": rollout.replicas}
    if patch:
        yield change("patch", ROLLOUT, rollout, patch)


def _create(rollout: Rollout, plan: Workloads, snapshot: Snapshot) -> Write:
    """With no pods: it is scaled once status shows it as the canary."""
    template, digest = template_of(rollout, snapshot)
    marker = {argo.HASH_LABEL: plan.create_hash}
    role = plan.create_role or argo.RoleMetadata()
    labels = {**part(template, "metadata", "labels"), **marker}
    pod_metadata = {
        **template["metadata"],
        "labels": labels | role.labels,
        "annotations": part(template, "metadata", "annotations") | role.annotations,
    }
    selector = selector_of(rollout, snapshot)
    annotations = {
        **{
            k: v
            for k, v in rollout.metadata.annotations.items()
            if not k.startswith(("rollout.argoproj.io/", "turnout."))
        },
        argo.REVISION: str(plan.revision),
        argo.DESIRED_REPLICAS: str(rollout.replicas),
        TEMPLATE_DIGEST: digest,
    }
    if role != argo.RoleMetadata():
        annotations[argo.ROLE_METADATA] = encode(role)
    spec = {
        "replicas": 0,
        "minReadySeconds": rollout.spec.min_ready_seconds,
        "selector": msgspec.structs.replace(selector, match_labels={**selector.match_labels, **marker}),
        "template": {**template, "metadata": pod_metadata},
    }
    name = f"{rollout.name[:242].rstrip('.')}-{plan.create_hash}"
    return create(
        REPLICA_SET, ROLLOUT, rollout, name, {"labels": labels, "annotations": annotations}, spec=spec
    )
