"""Carrying out `promote`, `abort`, `retry` and `undo` on a cluster."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import msgspec

from infra.cli import steering
from infra.cli.errors import Refused, printable
from infra.cli.reader import Reader, replica_set_selector
from infra.cli.steering import NotSeenYet, Order
from infra.cli.targets import spelled
from infra.offline.rehearsal import template_holder
from shared import kinds
from shared.errors import ApiError
from shared.kinds import Key
from shared.names import child_name
from shared.resources.argo import Rollout
from shared.resources.core import Workload
from shared.resources.knative import SERVICE_LABEL, KnativeService
from shared.stamps import RouteStamp, stamp_of
from shared.templates import part
from shared.writes import Write, as_call

_PATIENCE = 10
_PAUSE = 0.1


async def _carry_out(reader: Reader, key: Key, decide: Callable[[], Awaitable[Order]]) -> None:
    """Decide afresh after each conflict, since turnout writes status all through an update."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            order = await decide()
            if order.write:
                call = as_call(order.write)
                await reader.cluster.request(
                    call.method, call.path, call.body, content_type=call.content_type
                )
        except (ApiError, NotSeenYet) as error:
            if time.monotonic() > deadline or (isinstance(error, ApiError) and error.status != 409):
                raise
            await asyncio.sleep(_PAUSE)
        else:
            print(printable(f"{spelled(key)} {order.said}"), flush=True)
            return


async def simply(reader: Reader, key: Key, order: Callable[[Rollout], Order]) -> None:
    async def decide() -> Order:
        return order(await reader.need(key))

    await _carry_out(reader, key, decide)


async def promote(reader: Reader, key: Key, full: bool) -> None:
    seen: list[Rollout] = []

    def once(rollout: Rollout) -> Order:
        order = steering.promote(rollout, full)
        seen.append(rollout)
        moved = steering.position(rollout) != steering.position(seen[0])
        if moved and not (full and rollout.status.current_pod_hash == seen[0].status.current_pod_hash):
            raise Refused("It moved on meanwhile, and nothing was promoted. See `turnout status`.")
        return order

    await simply(reader, key, once)
    if seen[-1].spec.paused:
        await simply(reader, key, steering.resume)


async def undo_rollout(reader: Reader, key: Key, wanted: int | None) -> None:
    first: list[object] = []

    async def decide() -> Order:
        rollout: Rollout = await reader.need(key)
        holder_key, path = template_holder(rollout)
        if (document := await reader.document(holder_key)) is None:
            raise Refused(f"Its workloadRef names {holder_key}, which does not exist.")
        holder = msgspec.json.decode(document)
        first.append(present := part(holder, *path))
        if present != first[0]:
            raise Refused("Its template changed meanwhile, and nothing was undone.")
        number, template = steering.earlier_template(
            rollout, present, await _whole_sets(reader, rollout), wanted
        )
        if template is None:
            return Order(None, f"has the template of revision {number} already")
        write = Write(
            "replace", holder_key, holder["metadata"]["resourceVersion"], {"/" + "/".join(path): template}
        )
        return Order(write, f"has the template of revision {number} again")

    await _carry_out(reader, key, decide)


async def _whole_sets(reader: Reader, rollout: Rollout) -> list[Workload]:
    """With their templates, which the watcher's view leaves out."""
    pages = reader.cluster.pages(
        kinds.REPLICA_SET, reader.namespace, labelSelector=replica_set_selector(rollout)
    )
    found = [msgspec.json.decode(item, type=Workload) async for page in pages for item in page.items or ()]
    return [replica_set for replica_set in found if replica_set.controlled_by(rollout)]


async def undo_service(reader: Reader, key: Key, wanted: str) -> None:
    name = child_name(key.name, f"-{wanted:0>5}") if wanted.isdecimal() else wanted
    await reader.need(key)
    if not name:
        virtual_service = await reader.get(key._replace(kind=kinds.VIRTUAL_SERVICE.id))
        stamp = stamp_of(virtual_service, key._replace(kind=kinds.ROUTE.id), RouteStamp)
        if not (name := stamp.previous if stamp else ""):
            raise Refused("No other Revision has served it. Name one with --to-revision.")
    revision = await reader.need(Key(kinds.REVISION.id, key.namespace, name))
    if revision.metadata.labels.get(SERVICE_LABEL) != key.name:
        raise Refused(f'Revision "{name}" is not one of this Service\'s.')

    async def decide() -> Order:
        service: KnativeService = await reader.need(key)
        if service.unreadable:
            raise Refused(f"Its spec cannot be read, so its tags could not be kept: {service.unreadable}")
        return Order(
            steering.all_traffic_to(service, name), f"sends all traffic to {name} once that has a ready pod"
        )

    await _carry_out(reader, key, decide)
    print(
        "New Revisions now get no traffic. To follow the latest again, apply your manifest with "
        "spec.traffic: [{latestRevision: true, percent: 100}], and any tags."
    )
