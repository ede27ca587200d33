"""Looking at resources once, or until they succeed or fail."""

import asyncio
import sys
from typing import NamedTuple

from infra.cli import status_output, verdicts
from infra.cli.errors import Refused, printable
from infra.cli.reader import Reader
from infra.cli.status_output import Row
from infra.cli.terminal import say
from infra.offline.rehearsal import template_holder
from shared import kinds
from shared.errors import ApiError
from shared.kinds import Key, Kind
from shared.resources.argo import Rollout
from shared.resources.knative import KnativeService, Revision, Route

READY, FAILED, TIMED_OUT = 0, 1, 3
# Polling needs no leave to watch, and nothing to resume after a lost connection.
_POLL_ONE, _POLL_MANY = 0.3, 2.0


class Selection(NamedTuple):
    kinds: tuple[Kind, ...]
    namespace: str
    name: str


async def report(reader: Reader, selection: Selection, watch: bool, patience: float | None) -> int:
    rows = await _look(reader, selection, thorough=watch or bool(selection.name))
    if not rows:
        where = f'namespace "{selection.namespace}"' if selection.namespace else "any namespace"
        print(f"Nothing found in {where}.", file=sys.stderr)
        return FAILED if watch else READY
    code = READY
    if watch:
        code, rows = await _wait(reader, selection, rows, patience)
    if selection.name:
        await _detail(reader, rows[0])
    else:
        status_output.listing(rows, with_namespace=not selection.namespace)
    if code == TIMED_OUT:
        sys.stdout.flush()
        print("error: Timed out. `turnout explain` says what it waits for.", file=sys.stderr)
    return code


async def _look(reader: Reader, selection: Selection, thorough: bool) -> list[Row]:
    if selection.name:
        key = Key(selection.kinds[0].id, selection.namespace, selection.name)
        found = {key: await reader.need(key)}
    else:
        lists = await asyncio.gather(*(reader.all(kind, selection.namespace) for kind in selection.kinds))
        found = {key: resource for each in lists for key, resource in each.items()}
    # A Service speaks for its Route.
    services = {resource.metadata.uid for resource in found.values() if isinstance(resource, KnativeService)}
    rows = [
        Row(key, resource, verdicts.verdict(resource))
        for key, resource in found.items()
        if not (resource.controller and resource.controller.uid in services)
    ]
    return list(await asyncio.gather(*(_checked(reader, row) for row in rows))) if thorough else rows


async def _checked(reader: Reader, row: Row) -> Row:
    resource, sources = row.resource, set()
    if isinstance(resource, Rollout) and resource.spec.workload_ref and row.verdict.state != "waiting":
        sources = {template_holder(resource)[0]} - {row.key}
    elif isinstance(resource, Route) and row.verdict.state == "ready":
        names = {target.configuration_name for target in resource.spec.traffic} - {""}
        sources = {Key(kinds.CONFIGURATION.id, row.key.namespace, name) for name in names}
    for key in sorted(sources):
        if stale := verdicts.behind(resource, await reader.get(key)):
            return row._replace(verdict=stale)
    return row


async def _wait(
    reader: Reader, selection: Selection, rows: list[Row], patience: float | None
) -> tuple[int, list[Row]]:
    told: dict[Key, str] = {}
    failing: set[Key] = set()
    try:
        async with asyncio.timeout(patience):
            while True:
                if all(row.verdict.state == "ready" for row in rows):
                    return READY, rows
                # Seen twice: just after a fix, a parent may repeat its child's old failure for a moment.
                earlier, failing = failing, {row.key for row in rows if row.verdict.state == "failed"}
                if earlier & failing:
                    return FAILED, rows
                _tell(rows, told)
                rows = await _look_again(reader, selection)
    except TimeoutError:
        return TIMED_OUT, rows
    finally:
        if told:
            say()


def _tell(rows: list[Row], told: dict[Key, str]) -> None:
    for row in rows:
        line = status_output.progress(row)
        if told.get(row.key) != line and (row.verdict.state != "ready" or row.key in told):
            told[row.key] = line
            say(line, verdicts.STYLES[row.verdict.state])
    sys.stdout.flush()


async def _look_again(reader: Reader, selection: Selection) -> list[Row]:
    complaint = ""
    while True:
        await asyncio.sleep(_POLL_ONE if selection.name and not complaint else _POLL_MANY)
        try:
            if rows := await _look(reader, selection, thorough=True):
                return rows
            raise Refused("All that it was waiting for has been deleted.")
        except ApiError as error:
            if not error.passing:
                raise
            if str(error) != complaint:
                print(printable(f"still trying: {error}"), file=sys.stderr)
            complaint = str(error)


async def _detail(reader: Reader, row: Row) -> None:
    resource = row.resource
    status_output.heading(row)
    if isinstance(resource, Rollout):
        status_output.rollout(resource, await reader.replica_sets(resource))
    elif isinstance(resource, Route | KnativeService):
        names = status_output.revision_names(resource)
        found = await asyncio.gather(
            *(reader.get(Key(kinds.REVISION.id, row.key.namespace, n)) for n in names)
        )
        status_output.targets(resource, dict(zip(names, found, strict=True)))
    elif isinstance(resource, Revision):
        say(status_output.revision_pods(resource), indent=2)
    status_output.conditions(resource)
