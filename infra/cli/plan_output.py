"""A preview or a replay, printed."""

import sys

import msgspec

from infra.cli import wording
from infra.cli.bars import bars
from infra.cli.errors import printable
from infra.cli.terminal import say, show, table
from infra.offline.changes import Change
from infra.offline.preview import Outcome, Preview, Update
from infra.offline.rehearsal import Noted
from infra.offline.replay import Replay
from shared.plans.base import Decision
from shared.resources.meta import Conditioned
from shared.weights import describe

_MOST_CHANGES = 40
_LONGEST_VALUE = 100


def write(result: Preview | Replay, as_json: bool) -> None:
    if as_json:
        print(wording.as_json(result))
    elif isinstance(result, Replay):
        _replay(result)
    else:
        _preview(result)


def _preview(preview: Preview) -> None:
    # The outcomes come last, where they stay on the screen.
    _writes(preview.writes)
    for outcome in preview.resources:
        _outcome(outcome)
    if preview.valid and not preview.resources:
        say("There is no Service, Configuration, Revision, Route or Rollout here for turnout to serve.")
    elif preview.valid and not preview.writes:
        say("Nothing but status would be written.")
    if preview.assumptions:
        say("Assumed", "bold")
    for assumption in preview.assumptions:
        say(assumption, "dim", 2)
    sys.stdout.flush()
    for problem in preview.problems:
        print(printable(f"error: {problem.where}: {problem.message}"), file=sys.stderr)


def _writes(writes: list[Noted]) -> None:
    for noted in writes:
        later = f", after {wording.duration(noted.after_seconds)}" if noted.after_seconds else ""
        say(f"{noted.verb} {noted.kind} {noted.namespace}/{noted.name}{later}", "bold")
        for change in noted.changes[:_MOST_CHANGES]:
            say(*_change(change), 2)
        if len(noted.changes) > _MOST_CHANGES:
            say(f"and {len(noted.changes) - _MOST_CHANGES} more, which -o json shows", "dim", 2)
    if writes:
        say()


def _change(change: Change) -> tuple[str, str]:
    old, new = (wording.compact(value) for value in (change.old, change.new))
    if change.old is None:
        return f"+ {change.path}: {_clipped(new)}", "green"
    if change.new is None:
        return f"- {change.path}: {_clipped(old)}", "red"
    if max(len(old), len(new)) > _LONGEST_VALUE:
        return f"~ {change.path}: changed", "yellow"
    return f"~ {change.path}: {old} -> {new}", "yellow"


def _clipped(value: str) -> str:
    return value if len(value) <= _LONGEST_VALUE else value[: _LONGEST_VALUE - 3] + "..."


def _outcome(outcome: Outcome) -> None:
    status = outcome.status
    summary = status.get("url") or status.get("phase", "")
    say(
        f"{outcome.kind} {outcome.namespace}/{outcome.name}  {summary}".rstrip(),
        "bold",
    )
    before = outcome.split_before or {}
    if split := dict.fromkeys(before, 0) | outcome.split:
        moved = {name for name in split if before and before.get(name, 0) != split[name]}
        show(bars(split, {name: f"was {before.get(name, 0)}%" for name in moved}), 2)
    if outcome.held:
        say(f"Held: {outcome.held}", "yellow", 2)
        if outcome.wanted:
            say(f"Wanted: {describe(outcome.wanted)}", indent=2)
    if outcome.next:
        say(f"Next: {outcome.next}", indent=2)
    show(wording.conditions(msgspec.convert(status, Conditioned).conditions), 2)
    if outcome.update:
        _update(outcome.update)
    say()


def _update(update: Update) -> None:
    which = "Its next update" if update.imagined else "This update"
    say()
    if update.steps:
        say(f"{which}, as each step ends, if every pause is promoted:", indent=2)
        rows = [
            (
                f"{end.number}. {wording.step(end.step)}" if end.step else "promotion",
                *(f"{weight}%" for weight in end.weights.values()),
                *end.pods.values(),
            )
            for end in update.steps
        ]
        show(table(rows, ("STEP", "STABLE", "CANARY", "STABLE PODS", "CANARY PODS")), 2)
    if update.stopped:
        say(f"{which} does not finish: {update.stopped}", "yellow", 2)


def _replay(replay: Replay) -> None:
    _writes(replay.writes)
    say(
        f"{replay.resource}: {replay.outcome}, after {replay.trigger}, trace {replay.trace_id or 'none'}",
        "bold",
    )
    if replay.error:
        say(f"Error: {replay.error}", "red", 2)
    _decision("Replayed", replay.replayed)
    if replay.recorded is None:
        say("No function reported back at the time, so there is no decision to compare it with.", "yellow")
    elif replay.same:
        say("The decision is the same as the recorded one.", "green")
    else:
        _decision("Recorded", replay.recorded)
        say("The decision differs from the recorded one.", "red")


def _decision(title: str, decision: Decision) -> None:
    say(f"{title}: {wording.decision(decision) or 'no traffic to move'}", indent=2)
    if decision.next:
        say(f"Next: {decision.next}", indent=4)
