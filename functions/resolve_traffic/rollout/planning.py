"""A Rollout's plan: what holds it, then its traffic, its pods, and where its status goes next."""

from typing import NamedTuple

from msgspec.structs import replace

from functions.resolve_traffic.rollout import (
    last_routing,
    outlook,
    sizing,
    steps,
    traffic,
    upkeep,
    validation,
)
from functions.resolve_traffic.rollout.fleet import Fleet, revision
from functions.resolve_traffic.rollout.progress import progress
from functions.resolve_traffic.rollout.restart import Restart, restart
from functions.resolve_traffic.rollout.situation import Situation
from functions.resolve_traffic.rollout.traffic import Steering
from functions.resolve_traffic.rollout.wiring import PodLabels, Wiring
from shared.conditions import clip
from shared.family import selector_of, template_of, workload_of
from shared.limits import MAX_VIRTUAL_SERVICES
from shared.plans.base import Decision, Refusal
from shared.plans.rollout import RolloutPlan, Traffic, Workloads
from shared.resources.argo import Rollout, RolloutStatus, Routing
from shared.snapshot import Snapshot
from shared.stamps import RolloutStamp


class _Standing(NamedTuple):
    """What the spec lets this pass do."""

    # A broken spec stops everything but an abort. A refused update stops only itself.
    broken: str
    refused: str
    # The ReplicaSet for the template, if there is one and it may be used.
    new: str | None
    # Where status starts over, if the template or the steps have changed.
    restarted: RolloutStatus | None

    @property
    def starting(self) -> bool:
        """Whether an update begins as soon as its ReplicaSet is made."""
        return not (self.new or self.broken or self.refused)


def plan(rollout: Rollout, snapshot: Snapshot) -> RolloutPlan | Refusal:
    fleet, known = Fleet(rollout, snapshot), last_routing.stamped(snapshot)
    unknown = rollout.unreadable if rollout.spec.strategy.canary is None else ""
    if reason := unknown or validation.foreign(rollout):
        if not known and rollout.status.aborted:
            known = last_routing.claimed(rollout, fleet, snapshot)
        # Nothing says what leads to its pods.
        if not known:
            return Refusal(reason, decision=Decision(held=reason))
    wiring, broken = _wire(rollout, snapshot, known)
    standing = _standing(rollout, fleet, broken, snapshot)
    following = standing.new and not standing.restarted and not standing.refused
    updating = following and not (rollout.status.promoted or rollout.status.abort or rollout.hands_off)
    now = Situation(rollout, snapshot, fleet, wiring, steps.stage_of(rollout) if updating else None)

    acting = now.stable in fleet.sets and (not broken or now.aborted)
    steering = traffic.steer(now) if acting and not rollout.hands_off else Steering()
    restarting = restart(now) if acting and not (broken or rollout.hands_off) else Restart()
    sized = _sizes(now, steering, restarting, acting)
    result = RolloutPlan(invalid=broken or standing.refused, warnings=_warnings(now), recheck=True)
    result.status = _next_status(now, standing, steering, restarting)
    result.weights = outlook.weights(now, steering)
    result.pending = outlook.pending(now, result.status, steering, restarting, following=bool(following))
    result.traffic = _traffic(now, standing, steering, sized)
    result.workloads = _workloads(now, standing, sized, restarting, not result.pending and steering.calm(now))

    deadline = _keep_deadline(result, now, steering)
    result.decision = outlook.decision(now, result, steering)
    result.again_at = _next_alarm(now, [deadline, restarting.again_at, *sized.deadlines.values()])
    return result


def _keep_deadline(result: RolloutPlan, now: Situation, steering: Steering) -> float | None:
    """Adds the progress to a plan, and the abort if that is overdue. Returns when the deadline falls."""
    rollout, clock = now.rollout, now.snapshot.now
    moving = bool(steering.point) or (steering.weight is not None and not now.wiring.is_at(steering.weight))
    stalled = bool(result.invalid) or rollout.hands_off
    result.progress, deadline = progress(
        rollout, result.status, clock, complete=not result.pending, moving=moving, stalled=stalled
    )
    result.progress_if_failed, _ = progress(rollout, rollout.status, clock, stalled=stalled)
    if rollout.spec.progress_deadline_abort and now.stage:
        if result.progress.timed_out:
            result.status = steps.aborted(result.status, rollout, clock)
            result.progress.reason = "RolloutAborted"
        if result.progress_if_failed.timed_out:
            result.progress_if_failed.reason = "RolloutAborted"
    return deadline


def _wire(rollout: Rollout, snapshot: Snapshot, known: Routing | None) -> tuple[Wiring, str]:
    """The wiring that the spec names or, with the reason that it is broken, the last that was valid."""
    labels = PodLabels.of(rollout, snapshot)
    routing = Routing.of(rollout.canary)
    wiring = Wiring(
        replace(routing, virtual_services=routing.virtual_services[:MAX_VIRTUAL_SERVICES]), labels, snapshot
    )
    problem = rollout.unreadable or validation.foreign(rollout)
    problem = problem or next(validation.problems(rollout, snapshot), "")
    problem = problem or next(iter(wiring.errors), "")
    adds_routes = any(step.set_header_route or step.set_mirror_route for step in rollout.canary.steps)
    if not problem and adds_routes and not wiring.managed:
        problem = f"{validation.CANARY}.steps: header and mirror routes need an http route to go beside"
    if not problem:
        return wiring, ""
    problem = clip(problem)
    if known:
        return Wiring(known, labels, snapshot), problem
    if wiring.picks or (rollout.status.canary and rollout.status.canary.weights):
        return wiring, problem
    # No weight was ever written, so pods alone share the traffic.
    return Wiring(Routing(routing.stable_service, routing.canary_service), labels, snapshot), problem


def _standing(rollout: Rollout, fleet: Fleet, broken: str, snapshot: Snapshot) -> _Standing:
    if broken:
        return _Standing(broken, "", None, None)
    status = rollout.status
    new = fleet.made_from(template_of(rollout, snapshot)[1], (status.current_pod_hash, status.stable_rs))
    checks = validation.unsupported(rollout.canary)
    if checks and status.stable_rs in fleet.sets and new != status.stable_rs:
        refusal = f"{checks[0]}: is not supported, and turnout will not run an update without it"
        return _Standing("", refusal, None, None)
    return _Standing("", "", new, steps.restarted(rollout, fleet, new) if new else None)


def _warnings(now: Situation) -> list[str]:
    checks = [
        f"{field} (the next update will be refused)" for field in validation.unsupported(now.rollout.canary)
    ]
    return [*checks, *validation.ignored(now.rollout), *now.wiring.warnings]


def _sizes(now: Situation, steering: Steering, restarting: Restart, acting: bool) -> sizing.Sizing:
    present = {name: replica_set.spec.replicas for name, replica_set in now.fleet.sets.items()}
    if not acting or (now.rollout.spec.paused and not now.aborted):
        return sizing.Sizing(present)
    sized = sizing.size(now, steering)
    for name, size in sized.sizes.items():
        if now.rollout.hands_off:
            sized.sizes[name] = max(size, present[name])
        # With no router, a second pod for one that is on its way out would take the room of its successor.
        elif size == 1 and name in restarting.stale and (now.wiring.routed or now.targets.get(name)):
            sized.sizes[name] = 2
    return sized


def _next_status(
    now: Situation, standing: _Standing, steering: Steering, restarting: Restart
) -> RolloutStatus:
    rollout, clock = now.rollout, now.snapshot.now
    if standing.restarted:
        status = standing.restarted
    elif now.stage:
        status = steps.advanced(rollout, now.stage, outlook.reached(now, now.stage, steering), clock)
    elif now.aborted and standing.new and steps.promoted_since_abort(rollout.status):
        status = replace(rollout.status, abort=False, aborted_at="")
    elif now.aborted:
        status = steps.aborted(rollout.status, rollout, clock)
        if _update_is_due(now, standing):
            # The abort is meant for that one too, and `abortedAt` would tie it to this one.
            status = replace(status, aborted_at=rollout.status.aborted_at)
    elif rollout.status.promoted and standing.new:
        status = steps.promoted(rollout.status, rollout)
    else:
        status = rollout.status
    sets, workload = now.fleet.sets, workload_of(rollout, now.snapshot)
    replicas = sum(replica_set.status.replicas for replica_set in sets.values())
    return replace(
        status,
        replicas=replicas,
        hpa_replicas=replicas,
        updated_replicas=sets[status.current_pod_hash].status.replicas
        if status.current_pod_hash in sets
        else 0,
        ready_replicas=sum(replica_set.status.ready_replicas for replica_set in sets.values()),
        available_replicas=sum(replica_set.status.available_replicas for replica_set in sets.values()),
        selector=status.selector if rollout.unreadable else str(selector_of(rollout, now.snapshot)),
        restarted_at=rollout.spec.restart_at if restarting.finished else status.restarted_at,
        workload_observed_generation=str(workload.metadata.generation) if workload else "",
    )


def _update_is_due(now: Situation, standing: _Standing) -> bool:
    """Whether a new template may start with no further edit, once the objects that it needs exist."""
    if not standing.broken or now.rollout.unreadable:
        return standing.starting
    return now.fleet.made_from(template_of(now.rollout, now.snapshot)[1], (now.canary,)) != now.canary


def _traffic(now: Situation, standing: _Standing, steering: Steering, sized: sizing.Sizing) -> Traffic:
    rollout, wiring = now.rollout, now.wiring
    stamp = RolloutStamp(*now.snapshot.key[1:], rollout.metadata.generation, rollout.hands_off)
    stamp.step, stamp.abort, stamp.routing = rollout.status.current_step_index, now.aborted, wiring.routing
    stamp.stable, stamp.canary = now.stable, now.canary
    shrinking = any(size < now.fleet.replicas(name) for name, size in sized.sizes.items())
    return Traffic(
        wiring.routing,
        wiring.steered,
        stamp,
        steering.weight,
        steering.managed,
        steering.point,
        claim=not standing.broken and not rollout.hands_off,
        relies_on_drain=shrinking or bool(steering.point),
    )


def _workloads(
    now: Situation, standing: _Standing, sized: sizing.Sizing, restarting: Restart, healthy: bool
) -> Workloads:
    fleet, new = now.fleet, standing.new
    if standing.broken:
        return Workloads(changes=upkeep.changes(now, sized, None, 0) if now.aborted else [])
    number = fleet.highest_revision(besides=new or "") + 1
    if new:
        number = max(number, revision(fleet.sets[new]))
    result = Workloads(annotate=not standing.refused, revision=number, evict=list(restarting.evict))
    if standing.starting:
        result.create_hash = fleet.fresh_hash(
            template_of(now.rollout, now.snapshot)[1], now.snapshot.replica_sets
        )
        spec = now.rollout.canary
        result.create_role = spec.canary_metadata if now.stable in fleet.sets else spec.stable_metadata
    result.changes = upkeep.changes(now, sized, new, number)
    if now.stable in fleet.sets and not now.rollout.hands_off:
        result.roles, result.delete = upkeep.roles(now, new), upkeep.beyond_history(now, new)
        result.workload_replicas = upkeep.workload_size(now, number, healthy)
    return result


def _next_alarm(now: Situation, alarms: list[float | None]) -> float | None:
    starts = (now.wiring.shifted, *(pointer.moved for pointer in now.wiring.pointers.values()))
    alarms = [*alarms, *(start + now.snapshot.policy.drain_delay for start in starts)]
    alarms.append(steps.pause_ends(now.rollout.status, now.rollout.canary.steps))
    return min((alarm for alarm in alarms if alarm and alarm > now.snapshot.now), default=None)
