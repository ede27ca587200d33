"""Recent reconciles: reading them from NATS, and drawing where each one's time went."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from rich.text import Text

from infra.cli import wording
from infra.cli.terminal import say, show, table, text
from shared.bus import Bus, BusError
from shared.errors import SetupError
from shared.kinds import KNATIVE_SERVICE, Key
from shared.message import Record
from shared.settings import Nats, Policy

_PATIENCE = 5
_WATERFALL_WIDTH = 30
_STYLES = {"written": "green", "unchanged": "", "conflict": "yellow"}


class _Setting(msgspec.Struct):
    key: Key
    policy: Policy


class Recorded(NamedTuple):
    record: Record
    key: Key
    policy: Policy


class History(NamedTuple):
    # Newest first.
    reconciles: list[Recorded]
    # Why some or all are not here.
    missing: str = ""


def setting_of(record: Record) -> _Setting:
    return msgspec.json.decode(record.snapshot, type=_Setting)


async def read(nats: Nats, keys: Sequence[Key]) -> History:
    try:
        async with asyncio.timeout(_PATIENCE), Bus(nats, name="explain", patient=False) as bus:
            deliveries = [each for found in await asyncio.gather(*map(bus.history, keys)) for each in found]
    except (SetupError, BusError, OSError) as error:
        return History([], str(error) or "NATS did not answer (check NATS_URL).")
    found = []
    for delivery in (each for each in deliveries if each.same_version):
        record = msgspec.json.decode(delivery.body, type=Record)
        setting = setting_of(record)
        found.append(Recorded(record, setting.key, setting.policy))
    skipped = len(deliveries) - len(found)
    missing = f"{skipped} reconciles were recorded by another release of turnout." if skipped else ""
    return History(sorted(found, key=lambda each: -each.record.finished), missing)


def print_recent(history: History, most: int) -> None:
    say("Recent reconciles, newest first", "bold")
    if history.missing:
        say(f"History is missing: {history.missing}", "yellow", 2)
    elif not history.reconciles:
        say("None is on record. NATS keeps them in memory, and only those that a change set off.", "dim", 2)
    # A Service mostly just copies its children's status, which would crowd out its Route's decisions.
    telling = [
        each
        for each in history.reconciles
        if each.key.kind != KNATIVE_SERVICE.id
        or each.record.done.decision.held
        or each.record.done.journal.error
    ]
    for record, key, _ in (telling or history.reconciles)[:most]:
        done, age = record.done, wording.duration(max(time.time() - record.finished, 1))
        say()
        outcome = text(done.outcome, _STYLES.get(done.outcome, "red"))
        show(
            Text.assemble(text(f"{age} ago  {key}  "), outcome, text(f"  trace {record.trace_id}", "dim")), 2
        )
        say(f"trigger: {record.trigger}", indent=4)
        if decided := wording.decision(done.decision):
            say(f"decision: {decided}", indent=4)
        if done.journal.error:
            say(f"error: {done.journal.error}", "red", 4)
        show(waterfall(record), 4)


def waterfall(record: Record) -> Text:
    """A row for each part: its wait in the queue, and then its work."""
    hops = [("watcher", record.issued, record.issued)]
    hops += [(hop.function, hop.started, hop.ended) for hop in record.done.journal.hops]
    hops.append(("done", record.finished, record.finished))
    scale = _WATERFALL_WIDTH / max(record.finished - record.queued, 1e-6)

    def column(moment: float) -> int:
        # Workers' clocks may differ from the watcher's.
        return min(max(round((moment - record.queued) * scale), 0), _WATERFALL_WIDTH)

    rows, since = [], record.queued
    for name, started, ended in hops:
        worked = ended > started
        bar = Text.assemble(
            " " * column(since),
            ("░" * (column(started) - column(since)), "bright_black"),
            ("█" * max(column(ended) - column(started), worked), "cyan"),
        )
        work = wording.duration(ended - started) if worked else ""
        rows.append((name, wording.duration(max(started - since, 0)), work, bar))
        since = ended
    return table(
        rows, ("PART", "QUEUED", "WORKED", f"{wording.duration(record.finished - record.queued)} in all")
    )
