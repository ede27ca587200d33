"""A `World` that takes notes: of each write, and of how a Rollout stands as each of its steps ends."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from infra.offline.changes import Change, changes
from infra.offline.world import World
from shared import kinds
from shared.kinds import KINDS, Key
from shared.message import Done, Message
from shared.resources.argo import HASH_LABEL, Rollout
from shared.resources.meta import Json
from shared.settings import Policy
from shared.weights import Split
from shared.writes import Write

# Timers beyond this, such as the collection of old Revisions, are no outcome of an apply.
_HORIZON = 24 * 3600
_NEXT_VERSION = {"metadata": {"annotations": {"turnout.dev/plan": "the next version"}}}


class Noted(Struct, rename="camel"):
    verb: str
    kind: str
    namespace: str
    name: str
    after_seconds: float
    changes: list[Change]


class StepEnd(Struct):
    """`step` is None for the end of the update, when the canary becomes the stable version."""

    number: int
    step: Json | None
    weights: Split
    pods: dict[str, int]


def worth_showing(write: Write) -> bool:
    """Status is shown once, as it ends up."""
    return write.verb not in ("status", "confirm") and KINDS[write.key.kind].name not in ("Event", "Pod")


def template_holder(rollout: Rollout) -> tuple[Key, list[str]]:
    """The object that has a Rollout's pod template, and the path to it there."""
    reference, namespace = rollout.spec.workload_ref, rollout.metadata.namespace
    if reference and (kind := kinds.kind_of(reference.api_version, reference.kind)):
        path = ["template"] if kind == kinds.POD_TEMPLATE else ["spec", "template"]
        return Key(kind.id, namespace, reference.name), path
    return Key(kinds.ROLLOUT.id, namespace, rollout.name), ["spec", "template"]


class Rehearsal(World):
    def __init__(self, policy: Policy, now: float, objects: Iterable[Json]) -> None:
        # One pod stands for all of a workload's, so the cost does not grow with replicas.
        super().__init__(policy, now, objects, most_pods=1)
        self.steps: dict[Key, list[StepEnd]] = {}
        self._times: list[float] = []

    def run_out(self) -> None:
        """Run until nothing more happens unless someone acts."""
        end = self.now + _HORIZON
        self.settle()
        while (alarm := self.scheduler.backlog.next_timer()) is not None and alarm <= end:
            self.settle(max(alarm - self.now, 0.001))

    def forget(self) -> None:
        self.writes, self._times, self.steps = [], [], {}

    def noted(self, start: float) -> list[Noted]:
        return [
            Noted(
                write.verb,
                KINDS[write.key.kind].name,
                *write.key[1:],
                round(time - start, 1),
                changes(before, after) if after else [],
            )
            for (_, write, before, after), time in zip(self.writes, self._times, strict=True)
            if worth_showing(write)
        ]

    def rollout(self, key: Key) -> Rollout:
        return msgspec.convert(self.store.objects[key], Rollout)

    def finish_updates(self, keys: list[Key]) -> None:
        """Promote these Rollouts whenever they pause, starting an update for any that has had none."""
        for key in keys:
            if key not in self.steps and (rollout := self.rollout(key)).status.promoted:
                holder, path = template_holder(rollout)
                patch: Json = _NEXT_VERSION
                for name in reversed(path):
                    patch = {name: patch}
                self.store.patch(holder, patch)
        self.run_out()
        promoted: set[tuple[Key, int | None]] = set()
        while paused := {place for key in keys if (place := self._paused_at(key))} - promoted:
            promoted |= paused
            for key, _ in sorted(paused, key=lambda place: place[0]):
                self.store.patch(key, {"spec": {"paused": None}, "status": {"pauseConditions": None}})
            self.run_out()

    def _paused_at(self, key: Key) -> tuple[Key, int | None] | None:
        rollout = self.rollout(key)
        if rollout.spec.paused:
            return key, None
        return (key, rollout.status.current_step_index) if rollout.status.pause_conditions else None

    def run(self, message: Message) -> Done:
        key = message.key
        before = self.rollout(key) if key.kind == kinds.ROLLOUT.id and self.store.get(key) else None
        done = super().run(message)
        self._times += [self.now] * (len(self.writes) - len(self._times))
        if before and before.status.stable_rs and not before.status.promoted:
            self._note_step(key, before, done.decision.after)
        return done

    def _note_step(self, key: Key, before: Rollout, weights: Split) -> None:
        old, new, steps = before.status, self.rollout(key).status, before.canary.steps
        index = old.current_step_index or 0
        if new.current_pod_hash != old.current_pod_hash:
            self.steps.pop(key, None)
        elif new.promoted or (new.current_step_index or 0) > index:
            sizes = {
                child["metadata"]["labels"].get(HASH_LABEL): child["spec"].get("replicas", 1)
                for child in map(self.store.objects.__getitem__, self.store.children(self.store.objects[key]))
                if child["kind"] == kinds.REPLICA_SET.name and "labels" in child["metadata"]
            }
            sides = {"stable": old.stable_rs, "canary": old.current_pod_hash}
            self.steps.setdefault(key, []).append(
                StepEnd(
                    index + 1,
                    None if new.promoted or index >= len(steps) else msgspec.to_builtins(steps[index]),
                    {side: weights.get(side, 0) for side in sides},
                    {side: sizes.get(name, 0) for side, name in sides.items()},
                )
            )
