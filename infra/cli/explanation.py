"""Why a resource stands as it does, worked out now by the code that runs in production."""

import asyncio
import time
from dataclasses import dataclass, field

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from functions.resolve_traffic.handler import plan
from infra.cli import causes, controller, history, status_output, verdicts
from infra.cli.bars import bars
from infra.cli.errors import Refused
from infra.cli.history import History
from infra.cli.live_snapshot import LiveSnapshots
from infra.cli.reader import Reader
from infra.cli.status_output import Row
from infra.cli.terminal import say, show
from infra.cli.verdicts import Resource
from shared import kinds
from shared.kinds import Key
from shared.masking import masked
from shared.message import VERSION, Done, Record
from shared.plans.base import Decision
from shared.resources.argo import Rollout
from shared.resources.knative import Configuration, KnativeService, Revision, Route
from shared.settings import Nats, Policy
from shared.snapshot import Snapshot
from shared.weights import describe

_MOST_REVISIONS = 20


@dataclass
class Explanation:
    row: Row
    history: History
    decision: Decision = field(default_factory=Decision)
    # The present decision, in the form that `plan` replays.
    record: Record | None = None
    not_served: str = ""
    blockers: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


async def explain(reader: Reader, key: Key, nats: Nats, assumed: Policy) -> Explanation:
    resource: Resource = await reader.need(key)
    # A Service's traffic is its Route's.
    keys = [key, *([key._replace(kind=kinds.ROUTE.id)] if isinstance(resource, KnativeService) else [])]
    result = Explanation(Row(key, resource, verdicts.verdict(resource)), await history.read(nats, keys))
    if result.history.reconciles:
        policy = result.history.reconciles[0].policy
    else:
        policy = assumed
        result.notes.append(
            "With no record of the running turnout's options, this goes by the command's own."
        )
    policy = replace(policy, instance_id=controller.instance_of(key, resource, policy))

    if (reason := await controller.not_served(reader, key, policy)) is None:
        result.notes.append("You may not list Leases, so whether a turnout is serving it is not known.")
    result.not_served = reason or ""
    snapshots = LiveSnapshots(reader, policy)
    for each in keys:
        if snapshot := await snapshots.take(each):
            _decide(result, snapshot)
    if snapshots.hidden:
        _fall_back(result, keys[-1], snapshots.hidden)
    result.blockers = await _blockers(reader, resource, result.decision)
    return result


def _decide(result: Explanation, snapshot: bytes) -> None:
    """A Service's own hold, which comes first, outranks its Route's."""
    decided, now = plan(msgspec.json.decode(snapshot, type=Snapshot)).decision, time.time()
    if own := result.decision.held:
        result.decision = Decision(
            decided.before, decided.after, {}, own, "Nothing moves until that is fixed."
        )
    else:
        result.decision = decided
        done = Done("explain", "unchanged", decision=decided)
        result.record = Record(VERSION, "turnout explain", "", now, now, now, done, Raw(masked(snapshot)))


def _fall_back(result: Explanation, key: Key, hidden: list[str]) -> None:
    """What cannot be read would look absent, and the decision would blame that."""
    recorded = next((each.record for each in result.history.reconciles if each.key == key), None)
    serving = verdicts.split(result.row.resource)
    result.record = recorded
    result.decision = replace(
        recorded.done.decision if recorded else Decision(), before=serving, after=serving
    )
    source = "its last recorded reconcile" if recorded else "its status"
    result.notes.append(f"You may not read {', '.join(sorted(set(hidden)))}, so this goes by {source}.")


async def _blockers(reader: Reader, resource: Resource, decision: Decision) -> list[str]:
    if isinstance(resource, Rollout):
        below = await causes.of_rollout(reader, resource, await reader.replica_sets(resource))
    else:
        names = list(await _revisions(reader, resource, decision))[:_MOST_REVISIONS]
        found = await asyncio.gather(*(causes.of_revision(reader, name) for name in names))
        below = [line for lines in found for line in lines]
    is_news = decision.held and not any(decision.held.rstrip(".") in line for line in below)
    lines = [f"Held: {decision.held}", *below] if is_news else list(below)
    # A refused write or a missing Gateway is in no decision, only in status.
    for condition in resource.status.conditions if verdicts.observed(resource) else ():
        bad = condition.type in ("WriteFailed", "TrafficDropped") or (
            condition.status == "False" and condition.type in ("Ready", "Progressing")
        )
        if (
            bad
            and not any(condition.message in line for line in lines)
            and not _repeats(condition.message, below)
        ):
            lines.append(f"{condition.reason}: {condition.message}")
    return lines


def _repeats(message: str, below: list[str]) -> bool:
    return message.startswith('Revision "') and any(
        line.startswith(message.partition('" ')[0]) for line in below
    )


async def _revisions(reader: Reader, resource: Resource, decision: Decision) -> dict[str, None]:
    """The newest first, since that is where trouble usually is."""
    names = []
    if isinstance(resource, Revision):
        names.append(resource.name)
    elif isinstance(resource, KnativeService | Configuration):
        names.append(resource.status.latest_created_revision_name)
    elif isinstance(resource, Route):
        for name in dict.fromkeys(target.configuration_name for target in resource.spec.traffic):
            if followed := await reader.get(Key(kinds.CONFIGURATION.id, reader.namespace, name)):
                names.append(followed.status.latest_created_revision_name)
    if isinstance(resource, Route | KnativeService):
        names += [*decision.wanted, *status_output.revision_names(resource)]
    return dict.fromkeys(filter(None, names))


def print_explanation(result: Explanation, most: int) -> None:
    row, decision = result.row, result.decision
    status_output.heading(row)
    if result.not_served:
        _section("turnout is not serving it", [result.not_served], "red")
    if isinstance(row.resource, Route | KnativeService | Rollout):
        _section("Serving", [] if decision.before else ["Nothing."])
        if decision.before:
            show(bars(decision.before), 2)
        _section("Wanted", [_wanted(row.resource, decision)])
    _section("In the way", result.blockers or ["Nothing."], "yellow" if result.blockers else "")
    _section("Next", [_next(result)])
    if result.notes:
        _section("Notes", result.notes, "dim")
    if most:
        say()
        history.print_recent(result.history, most)


def _section(title: str, lines: list[str], style: str = "") -> None:
    say()
    say(title, "bold")
    for line in lines:
        say(line.lstrip(), style, 2 + len(line) - len(line.lstrip()))


def _awaited(resource: Resource) -> str:
    """A Service's newest Revision, if its traffic is to follow that and cannot yet."""
    if not isinstance(resource, KnativeService):
        return ""
    status, traffic = resource.status, resource.spec.traffic
    follows = not traffic or any(not target.revision_name for target in traffic)
    newest = status.latest_created_revision_name
    return newest if follows and newest != status.latest_ready_revision_name else ""


def _wanted(resource: Resource, decision: Decision) -> str:
    if newest := _awaited(resource):
        return f'The share of the latest Revision is to go to "{newest}".'
    if not decision.wanted:
        return "No change of traffic can be worked out." if decision.held else "No change of traffic for now."
    return "What is serving." if decision.wanted == decision.before else f"{describe(decision.wanted)}."


def _next(result: Explanation) -> str:
    decision, verdict = result.decision, result.row.verdict
    if result.not_served:
        return "Nothing changes until a turnout serves it."
    if decision.after != decision.before:
        return f"The next reconcile moves traffic to {describe(decision.after)}."
    if decision.next:
        return decision.next
    if newest := _awaited(result.row.resource):
        return f'Traffic moves when "{newest}", or a Revision from a newer template, is ready.'
    if verdict.state == "ready":
        return "It needs attention, as above." if result.blockers else "Nothing: it is as its spec asks."
    if verdict.state == "failed":
        return "It stays so until that is fixed."
    return f"It is waiting: {verdict.message or 'turnout is working on it'}"


def to_save(result: Explanation, trace: str) -> Record:
    """The newest reconcile of whatever made the present decision or, with no history, that decision."""
    reconciles = result.history.reconciles
    if trace:
        found = [each.record for each in reconciles if each.record.trace_id.startswith(trace)]
        if not found:
            raise Refused(f"No recent reconcile of {result.row.key} has the trace id {trace}.")
        return found[0]
    decider = history.setting_of(result.record).key if result.record else result.row.key
    if record := next((each.record for each in reconciles if each.key == decider), result.record):
        return record
    raise Refused(f"There is no reconcile of {result.row.key} to save.")
