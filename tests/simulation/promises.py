"""The promises, checked after every write that lands in a simulation."""

import json
from collections import defaultdict

import msgspec

from functions.resolve_traffic.handler import plan
from shared import kinds
from shared.masking import masked
from shared.snapshot import Snapshot
from tests.black_holes import BlackHoles
from tests.manifests import split, traffic, weights
from tests.simulation.cluster import LONGEST_CALL, LONGEST_STALL, LONGEST_WATCH_LAG


def _stamp(service):
    return next(
        iter(json.loads(service["metadata"].get("annotations", {}).get("turnout.dev/stamps", "[]"))), {}
    )


class Promises:
    def __init__(self, simulation):
        self._simulation, policy = simulation, simulation.policy
        lag = LONGEST_WATCH_LAG + policy.deadline + LONGEST_STALL
        self._black_holes = BlackHoles(policy.drain_delay, lag, slack=LONGEST_CALL)
        # By resource: the generations that are bad edits.
        self.bad_edits = defaultdict(set)
        # The generation of the Rollout that was last aborted, if status had observed it by then.
        self.aborted_generation = None
        # Whether someone else has changed the routes since turnout last did.
        self._tampered = False
        # Every split that the VirtualService has had, and the earliest that status may still report.
        self._splits, self._reported = [], 0
        self._reported_generation = 0
        simulation.store.listeners.append(self._see)
        simulation.on_done = self._done

    def _see(self, change):
        message, kind = self._simulation.writing, change.key.kind
        # Pods go with a deleted Revision in the same instant here, and that is no write of turnout's.
        self._black_holes.see(kind, change.new, self._simulation.now, message is not None, change.deleted)
        assert not self._black_holes.faults, f"promise 1: {self._black_holes.faults[0]}"
        if kind == kinds.VIRTUAL_SERVICE.id:
            self._see_routes(change, message)
        elif message and kind == kinds.ROUTE.id and traffic(change.old or {}) != traffic(change.new):
            self._see_route_status(change.new)
        elif message and kind == kinds.ROLLOUT.id:
            self._see_rollout_status(change.old.get("status", {}), change.new.get("status", {}), message)

    def _see_routes(self, change, message):
        old, new = change.old, change.new
        if not change.deleted:
            self._splits.append(split(new) if "ownerReferences" in new["metadata"] else weights(new))
        if message is None:
            self._tampered = True
            return
        moved = old is not None and old["spec"] != new["spec"]
        if moved and not self._tampered and message.generation in self.bad_edits[message.key]:
            assert _stamp(new).get("abort"), (
                f"promise 2: the bad generation {message.generation} moved traffic"
            )
        self._tampered &= not (moved or old is None)
        if moved:
            assert message.generation >= self._reported_generation, "promise 3: an older split returned"

    def _find(self, matches, what):
        later = (i for i in range(self._reported, len(self._splits)) if matches(self._splits[i]))
        self._reported = next(later, None)
        assert self._reported is not None, (
            f"promise 3: status reports {what}, which is unwritten or superseded"
        )

    def _see_route_status(self, route):
        entries, totals = traffic(route), defaultdict(int)
        for name, percent in entries:
            totals[name] += percent
        reported = {name: percent for name, percent in totals.items() if percent}
        # A deleted Revision's share is still routed, and is the one thing that status leaves out.
        partial = "Not found" in totals
        self._find(lambda had: reported.items() <= had.items() if partial else reported == had, reported)
        self._reported_generation = max(self._reported_generation, route["status"]["observedGeneration"])

    def _see_rollout_status(self, old, new, message):
        sides = new.get("canary", {}).get("weights")
        if sides and sides != old.get("canary", {}).get("weights"):
            reported = sides["stable"]["weight"], sides["canary"]["weight"]
            self._find(lambda had: had == reported, reported)
            self._reported_generation = max(self._reported_generation, message.generation)
        if old.get("abort") and not new.get("abort") and not old.get("promoteFull"):
            restarted = any(new[field] != old[field] for field in ("currentPodHash", "currentStepHash"))
            edited_since = message.generation != self.aborted_generation
            no_update = new["currentPodHash"] == new["stableRS"]
            superseded = restarted and edited_since and old.get("abortedAt")
            assert no_update or superseded, "promise 4: an abort was lost"

    def _done(self, flight, done):
        routes = flight.message.key.kind in (kinds.ROUTE.id, kinds.ROLLOUT.id)
        if routes and done.outcome in ("written", "unchanged"):
            self._reported_generation = max(self._reported_generation, flight.message.generation)
        if done.journal.written:
            recorded = msgspec.json.decode(masked(bytes(flight.message.snapshot)), type=Snapshot)
            assert plan(recorded).decision == done.decision, (
                "promise 7: a recording replays to another decision"
            )
