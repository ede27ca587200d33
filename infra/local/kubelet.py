"""A simulated kubelet: it writes the status that pods would have. No container runs.

A pod behaves as its annotation says, else as `Kubelet.set` says, else as a word in its image's tag says.
`python -m infra.local.kubelet` runs it alone, against KUBECONFIG.
"""

import asyncio
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import msgspec
import structlog

from infra.local import pod_status
from infra.local.pod_status import Behaviour, Json
from shared.cluster import Cluster
from shared.errors import ApiError, SetupError
from shared.kinds import POD

AGENT = "simulated-kubelet"
WRITERS = 8
RETRY_SECONDS = 0.25

log = structlog.get_logger()


@dataclass
class _Rule:
    """How one image behaves in one namespace. With a limit, only pods that hold a place follow it."""

    behaviour: Behaviour
    limit: int | None
    placed: set[str] = field(default_factory=set)
    waiting: set[str] = field(default_factory=set)

    def admits(self, uid: str) -> bool:
        if self.limit is None or uid in self.placed:
            return True
        (self.placed if len(self.placed) < self.limit else self.waiting).add(uid)
        return uid in self.placed

    def release(self, uid: str) -> set[str]:
        """Forget a pod, and return those that may now get its place."""
        self.waiting.discard(uid)
        if uid not in self.placed:
            return set()
        self.placed.remove(uid)
        woken, self.waiting = self.waiting, set()
        return woken


class Kubelet:
    """Serves every pod, bound to a node or not. Await `run`, or use `async with` to run it as a task."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._pods: dict[str, Json] = {}
        self._slow_since: dict[str, float] = {}
        self._rules: dict[tuple[str, str], _Rule] = {}
        self._moves = Counter[str]()
        # An image that was pinned to its digest is still the same image, and behaves the same.
        self._pulled_as: dict[str, str] = {}
        self._queue = asyncio.Queue[str]()
        self._queued: set[str] = set()

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self.run())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()
        with suppress(asyncio.CancelledError):
            await self._task

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch())
            for _ in range(WRITERS):
                tasks.create_task(self._write())

    def set(self, namespace: str, image: str, behaviour: str = "ready", limit: int | None = None) -> None:
        """Steer the present and future pods of an image. Past `limit` pods, the rest are unready."""
        self._rules[namespace, image] = _Rule(Behaviour.parse(behaviour), limit)
        pods = [pod for pod in self._pods.values() if pod["metadata"]["namespace"] == namespace]
        # Pods that are ready ask first, so a limit never trades one ready pod for another.
        for pod in sorted(pods, key=pod_status.is_ready, reverse=True):
            self._behaviour(pod)
            self._wake(pod["metadata"]["uid"])

    def move_tag(self, image: str) -> str:
        """Point a tag at another digest, as a push would, and return the imageID that new pods report."""
        self._moves[image] += 1
        return self.image_id(image)

    def image_id(self, image: str) -> str:
        """The imageID that a new pod of this image reports."""
        found = pod_status.image_id(image, self._moves[image])
        if "@" not in image:
            self._pulled_as[found.partition("@")[2]] = image
        return found

    async def _watch(self) -> None:
        while True:
            try:
                version = await self._list()
                while True:
                    async for event in self._cluster.watch(POD, since=version):
                        pod = msgspec.json.decode(event.object)
                        version = pod["metadata"]["resourceVersion"]
                        if event.type == "DELETED":
                            self._forget(pod["metadata"]["uid"])
                        elif event.type != "BOOKMARK":
                            self._see(pod)
            except ApiError as error:
                if not error.passing and error.status != 410:
                    log.warning("cannot watch pods", error=str(error))
                await asyncio.sleep(RETRY_SECONDS)

    async def _list(self) -> str:
        gone = set(self._pods)
        async for page in self._cluster.pages(POD):
            for pod in map(msgspec.json.decode, page.items or ()):
                gone.discard(pod["metadata"]["uid"])
                self._see(pod)
        for uid in gone:
            self._forget(uid)
        return page.metadata.resource_version

    def _see(self, pod: Json) -> None:
        pod["metadata"].pop("managedFields", None)
        self._pods[pod["metadata"]["uid"]] = pod
        self._wake(pod["metadata"]["uid"])

    def _forget(self, uid: str) -> None:
        self._pods.pop(uid, None)
        self._slow_since.pop(uid, None)
        for rule in self._rules.values():
            for woken in rule.release(uid):
                self._wake(woken)

    def _wake(self, uid: str) -> None:
        if uid not in self._queued:
            self._queued.add(uid)
            self._queue.put_nowait(uid)

    async def _write(self) -> None:
        while True:
            uid = await self._queue.get()
            self._queued.remove(uid)
            try:
                if pod := self._pods.get(uid):
                    await self._sync(pod)
            except ApiError as error:
                if error.passing:
                    asyncio.get_running_loop().call_later(RETRY_SECONDS, self._wake, uid)
                elif error.status not in (404, 409):  # The watch brings news of those.
                    log.warning("cannot write a pod", uid=uid, error=str(error))

    async def _sync(self, pod: Json) -> None:
        meta = pod["metadata"]
        path = POD.path(meta["namespace"], meta["name"])
        # Only a pod that names a node is given a grace period, and it stays until its kubelet ends that.
        if meta.get("deletionGracePeriodSeconds"):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}}
            await self._cluster.request("DELETE", path, options)
        if _ended(pod):
            return
        behaviour = self._timed(meta["uid"], self._behaviour(pod))
        status = pod_status.status(pod, behaviour, time.time(), self.image_id)
        if any(pod["status"].get(name) != value for name, value in status.items()):
            patch = {"metadata": {"resourceVersion": meta["resourceVersion"]}, "status": status}
            await self._cluster.request("PATCH", f"{path}/status", patch)

    def _behaviour(self, pod: Json) -> Behaviour:
        meta = pod["metadata"]
        try:
            if asked := pod_status.annotated(pod):
                return asked
        except ValueError as error:
            log.warning(f"bad {pod_status.ANNOTATION} annotation", pod=meta["name"], error=str(error))
            return Behaviour("unready")
        images = [container["image"] for container in pod["spec"]["containers"]]
        names = {image: self._pulled_as.get(image.partition("@")[2], image) for image in images}
        for image, name in names.items():
            if rule := self._rules.get((meta["namespace"], image)) or self._rules.get(
                (meta["namespace"], name)
            ):
                admitted = not _ended(pod) and rule.admits(meta["uid"])
                return (rule.behaviour if admitted else Behaviour("unready"))._replace(image=image)
        return pod_status.tagged(names)

    def _timed(self, uid: str, behaviour: Behaviour) -> Behaviour:
        if behaviour.word != "slow":
            self._slow_since.pop(uid, None)
            return behaviour
        now = time.monotonic()
        waited = now - self._slow_since.setdefault(uid, now)
        if waited < behaviour.value:
            asyncio.get_running_loop().call_later(behaviour.value - waited, self._wake, uid)
        return behaviour.after(waited)


def _ended(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"] or pod["status"].get("phase") in ("Succeeded", "Failed")


async def _main() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Cluster(agent=AGENT) as cluster, Kubelet(cluster):
        log.info("simulating pods; no container runs")
        await stop.wait()


if __name__ == "__main__":
    try:
        asyncio.run(_main())
    except SetupError as error:
        sys.exit(str(error))
