"""What manifests would lead to: `turnout plan`, short of the printing."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from functions.watcher.gather import API_OF
from infra.local.pod_status import Behaviour
from infra.offline import stand_ins
from infra.offline.inputs import Given, Inputs, Problem, edited, located
from infra.offline.rehearsal import Noted, Rehearsal, StepEnd
from infra.offline.store import key_of
from shared import kinds
from shared.kinds import KINDS, Key
from shared.plans.base import Decision
from shared.resources.knative import REVISION_LABEL
from shared.resources.meta import Conditioned, Json
from shared.settings import Policy
from shared.templates import part
from shared.weights import Split

_INVALID = ("InvalidSpec", "ErrorConfig")
_VERSIONS = (kinds.CONFIGURATION.id, kinds.REVISION.id)


class Update(Struct):
    """A Rollout's update, from the input or else an imagined one. `stopped` says why it does not end."""

    imagined: bool
    steps: list[StepEnd]
    stopped: str


class Outcome(Struct, rename="camel"):
    kind: str
    namespace: str
    name: str
    split_before: Split | None
    split: Split
    wanted: Split
    held: str
    next: str
    status: Json
    update: Update | None = None


class Preview(Struct):
    valid: bool
    problems: list[Problem]
    assumptions: list[str] = []
    resources: list[Outcome] = []
    writes: list[Noted] = []


def preview(inputs: Inputs, policy: Policy, now: float) -> Preview:
    if inputs.problems:
        return Preview(False, inputs.problems)
    world, assumptions = _world(inputs, policy, now)
    latest, before = {given.key: given for given in inputs.standing}, dict[Key, Split]()
    if inputs.applied:
        _catch_up(world, live=any(given.live for given in inputs.standing))
        before = {key: _decision(world, key).after for key in latest}
        world.forget()
        assumptions.append(
            f"What comes before {inputs.applied[0].manifest.origin} is in the cluster already."
        )
    start = world.now
    for given in inputs.applied:
        stored, former = world.store.get(given.key), latest.get(given.key, given)
        world.store.put(edited(stored, former, given) if stored else _observed(given.body))
        latest[given.key] = given
    world.run_out()

    served = [key for key in latest if key in world.last and key in world.store.objects]
    problems = [
        Problem(located(latest[key].manifest), text) for key in served if (text := _invalid(world, key))
    ]
    uids = {given.body["metadata"].get("uid") for given in inputs.standing}
    outcomes = {
        key: _outcome(world, key, before.get(key)) for key in served if not _is_owned(latest[key], uids)
    }
    writes = world.noted(start)
    _add_updates(world, {k: v for k, v in outcomes.items() if k.kind == kinds.ROLLOUT.id})
    assumptions += _left_out(inputs, [key for key in latest if key not in world.last])
    return Preview(not problems, problems, assumptions, list(outcomes.values()), writes)


def _world(inputs: Inputs, policy: Policy, now: float) -> tuple[Rehearsal, list[str]]:
    standing = {given.key: given for given in inputs.standing}
    assumed: dict[Key, Json] = {}
    # A Service knows more of its Revisions than its Route does.
    for given in sorted(inputs.standing, key=lambda given: given.key.kind != kinds.KNATIVE_SERVICE.id):
        for obj in stand_ins.behind(given, standing):
            assumed.setdefault(key_of(obj), obj)
    assumed |= {key_of(obj): obj for obj in stand_ins.gateways(policy)}
    assumed = {key: obj for key, obj in assumed.items() if key not in standing}
    objects = {**assumed, **{key: given.body for key, given in standing.items()}}

    assumptions = ["Pods become ready at once, and the API server accepts every write."]
    if assumed:
        assumptions.append(f"These are not in the input, and are taken to exist: {_some(list(assumed))}.")
    if "service" in policy.kinds and _someone_elses(objects, inputs.applied):
        policy = replace(policy, kinds=tuple(api for api in policy.kinds if api != "service"))
        assumptions.append(
            "Configurations and Revisions keep the status they came with, as with --kinds route."
        )
    failed = {key for key, obj in objects.items() if key.kind == kinds.REVISION.id and _has_failed(obj)}
    if failed:
        assumptions.append(f"The pods of a Revision that has failed stay unready: {_some(sorted(failed))}.")
    if bare := [k for k, given in standing.items() if _lacks_replica_sets(given, objects)]:
        assumptions.append(
            f"With no ReplicaSet in the input, the template is taken as stable: {_some(bare)}."
        )

    def behaviour(pod: Json) -> Behaviour:
        name = part(pod, "metadata", "labels").get(REVISION_LABEL, "")
        return Behaviour(
            "unready" if (kinds.REVISION.id, pod["metadata"]["namespace"], name) in failed else "ready"
        )

    world = Rehearsal(policy, now, map(_observed, objects.values()))
    world.behaviour = behaviour
    return world, assumptions


def _catch_up(world: Rehearsal, live: bool) -> None:
    """Time stands still for a live dump, so that a Rollout in a timed pause is still in it."""
    if not live:
        world.run_out()
    world.settle()
    # But one that came without its ReplicaSets needs a few drain delays to have them serving.
    for _ in range(4):
        rollouts = (
            world.rollout(key) for key in world.last if key.kind == kinds.ROLLOUT.id and world.store.get(key)
        )
        if any(rollout.status.promoted and rollout.status.phase == "Progressing" for rollout in rollouts):
            world.settle(world.scheduler.policy.drain_delay)


def _observed(obj: Json) -> Json:
    """A status that was written by hand is meant to be about the spec beside it."""
    if "status" not in obj or key_of(obj).kind not in _VERSIONS:
        return obj
    return {**obj, "status": {"observedGeneration": obj["metadata"].get("generation", 1), **obj["status"]}}


def _someone_elses(objects: dict[Key, Json], applied: list[Given]) -> bool:
    """Whether the input only describes Configurations and Revisions, and asks for none."""
    everything = [*objects.items(), *((given.key, given.body) for given in applied)]
    versions = [obj for key, obj in everything if key.kind in _VERSIONS]
    return (
        bool(versions)
        and all(obj.get("status") for obj in versions)
        and not any(key.kind == kinds.KNATIVE_SERVICE.id for key, _ in everything)
        and not any(given.key.kind == kinds.CONFIGURATION.id and given.live for given in applied)
    )


def _conditions(obj: Json) -> Conditioned:
    return msgspec.convert(obj.get("status", {}), Conditioned)


def _has_failed(revision: Json) -> bool:
    return _conditions(revision).condition("Ready").status == "False"


def _lacks_replica_sets(given: Given, objects: dict[Key, Json]) -> bool:
    stable = part(given.body, "status").get("stableRS")
    replica_set = Key(kinds.REPLICA_SET.id, given.key.namespace, f"{given.key.name}-{stable}")
    return bool(stable) and replica_set not in objects


def _is_owned(given: Given, uids: set[str | None]) -> bool:
    """Whether its owner is in the input, and speaks for it."""
    return any(owner.get("uid", "") in uids for owner in given.body["metadata"].get("ownerReferences", []))


def _some(keys: list[Key]) -> str:
    return ", ".join(map(str, keys[:5])) + (f" and {len(keys) - 5} more" if len(keys) > 5 else "")


def _left_out(inputs: Inputs, unserved: list[Key]) -> list[str]:
    notes = []
    if others := [key for key in unserved if key.kind in API_OF and key.kind not in _VERSIONS]:
        notes.append(f"These are left alone, given --kinds and --instance-id: {_some(others)}.")
    if inputs.skipped:
        counts = ", ".join(f"{count} {kind}" for kind, count in sorted(inputs.skipped.items()))
        notes.append(f"Objects that play no part in it are skipped: {counts}.")
    return notes


def _invalid(world: Rehearsal, key: Key) -> str:
    conditions = _conditions(world.store.objects[key]).conditions
    message = next((c.message for c in conditions if c.reason in _INVALID), "")
    message = message.removeprefix(f'The Rollout "{key.name}" is invalid: ')
    return f"{message} in the input; add it with another -f" if message.endswith("not found") else message


def _decision(world: Rehearsal, key: Key) -> Decision:
    """A Service's traffic is its Route's."""
    done = world.last.get(key)
    if (
        done
        and key.kind == kinds.KNATIVE_SERVICE.id
        and (route := world.last.get(key._replace(kind=kinds.ROUTE.id)))
    ):
        return replace(route.decision, held=done.decision.held or route.decision.held)
    return done.decision if done else Decision()


def _outcome(world: Rehearsal, key: Key, before: Split | None) -> Outcome:
    decision, status = _decision(world, key), world.store.objects[key].get("status", {})
    return Outcome(
        KINDS[key.kind].name,
        *key[1:],
        before,
        decision.after,
        decision.wanted,
        decision.held,
        decision.next,
        status,
    )


def _add_updates(world: Rehearsal, rollouts: dict[Key, Outcome]) -> None:
    sound = [key for key in rollouts if not _invalid(world, key)]
    imagined = {key for key in sound if key not in world.steps and world.rollout(key).status.promoted}
    world.finish_updates(sound)
    for key in sound:
        steps, decision = world.steps.get(key, []), _decision(world, key)
        ended = (bool(steps) and steps[-1].step is None) or not (decision.held or decision.next)
        rollouts[key].update = Update(key in imagined, steps, "" if ended else decision.held or decision.next)
