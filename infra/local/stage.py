"""What the demo does to its cluster, and how it shows and checks what follows."""

import asyncio
import time
from collections.abc import Callable

import msgspec
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from infra.cli.bars import bars
from shared import kinds
from shared.bus import Bus
from shared.cluster import Cluster
from shared.errors import ApiError
from shared.kinds import Key, Kind
from shared.message import Record
from shared.resources.meta import Json
from shared.settings import Nats
from shared.weights import Split

PATIENCE = 60
# Long enough for a person to read each step.
READING_SECONDS = 1.5


class Surprise(Exception):
    """The cluster did not end up as the demo says."""


class Stage:
    def __init__(self, cluster: Cluster, console: Console) -> None:
        self._cluster, self._console = cluster, console

    def feature(self, kind: Kind, name: str) -> None:
        self._kind, self._name = kind, name

    def say(self, sentence: str) -> None:
        self._console.print(Text(f"\n{sentence}", "bold"))

    async def create(self, objects: list[Json]) -> None:
        for obj in objects:
            if kind := kinds.kind_of(obj["apiVersion"], obj["kind"]):
                await self._cluster.request("POST", kind.path("default"), obj)

    async def patch(self, patch: Json, subresource: str = "") -> None:
        await self._cluster.request("PATCH", self._kind.path("default", self._name, subresource), patch)

    async def expect(self, wanted: Split, settled: Callable[[Json], bool]) -> None:
        """Show the VirtualService's weights until status has settled and they are as wanted."""
        deadline = time.monotonic() + PATIENCE
        with Live(console=self._console) as live:
            while True:
                status, split = await self._status(), await self._split()
                live.update(_picture(split, status))
                if status and settled(status) and split == wanted:
                    break
                if time.monotonic() > deadline:
                    raise Surprise(f"it expected {wanted}, and saw {split} with the status {status}")
                await asyncio.sleep(0.05)
        if self._console.is_terminal:
            await asyncio.sleep(READING_SECONDS)
        else:
            self._console.line()

    async def show_route_reconcile(self, nats_url: str) -> None:
        async with Bus(Nats(nats_url), "demo", patient=False) as bus:
            stored = await bus.history(Key(kinds.ROUTE.id, "default", self._name))
        records = [msgspec.json.decode(each.body, type=Record) for each in stored]
        last = [record for record in records if record.done.outcome == "written"][-1]
        hops = (f"{hop.function} {1000 * (hop.ended - hop.started):.1f} ms" for hop in last.done.journal.hops)
        lines = f"{' → '.join(['watcher', *hops])}\ntrace {last.trace_id}"
        self._console.print(Text(lines, "dim"))

    async def _get(self, kind: Kind) -> Json:
        try:
            return msgspec.json.decode(
                await self._cluster.request("GET", kind.path("default", self._name)), type=Json
            )
        except ApiError as error:
            if error.status != 404:
                raise
            return {}

    async def _status(self) -> Json:
        """Empty while it is about an earlier spec."""
        found = await self._get(self._kind)
        status: Json = found.get("status", {})
        return status if str(status.get("observedGeneration")) == str(found["metadata"]["generation"]) else {}

    async def _split(self) -> Split:
        found = await self._get(kinds.VIRTUAL_SERVICE)
        entries = found["spec"]["http"][0]["route"] if found else []
        return {
            e["destination"].get("subset") or e["destination"]["host"].split(".")[0]: e["weight"]
            for e in entries
        }


def _picture(split: Split, status: Json) -> RenderableType:
    if "phase" in status:
        words = [status["phase"], status.get("message", "")]
    else:
        by_type = {condition["type"]: condition for condition in status.get("conditions", [])}
        message = by_type.get("RoutesReady", {}).get("message", "")
        words = [f"Ready={by_type['Ready']['status']}", message or status.get("url", "")] if status else []
    return Group(bars(split), Text("  ".join(words), "dim"))
