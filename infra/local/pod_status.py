"""What a kubelet would report for a pod that behaves in a given way. No I/O, and no clock."""

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

Json = dict[str, Any]

ANNOTATION = "simulate.turnout.dev/pod"
WORDS = ("ready", "slow", "unready", "crash", "unpullable", "unschedulable")
_DEFAULT_VALUES = {"slow": 3, "crash": 1}
_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")


class Behaviour(NamedTuple):
    word: str = "ready"
    value: float = 0  # Seconds for `slow`, the exit code for `crash`.
    image: str = ""  # If given, containers of other images are ready.

    @classmethod
    def parse(cls, text: str, image: str = "") -> Self:
        """Read `unready`, `slow=2.5` or `crash=137`, or raise `ValueError`."""
        word, _, value = text.strip().partition("=")
        if word not in WORDS or (value and word not in _DEFAULT_VALUES):
            raise ValueError(f"{text!r} is not one of {', '.join(WORDS)}, slow=SECONDS or crash=CODE")
        number = float(value or _DEFAULT_VALUES.get(word, 0))
        if not 0 <= number <= (255 if word == "crash" else 86400):
            raise ValueError(f"{text!r} is out of range")
        return cls(word, number, image)

    def after(self, seconds: float) -> "Behaviour":
        """What it has become after that long: a slow pod turns ready."""
        return Behaviour() if self.word == "slow" and seconds >= self.value else self


def annotated(pod: Json) -> Behaviour | None:
    """What the pod's annotation asks for. Raises `ValueError` if that makes no sense."""
    text = pod["metadata"].get("annotations", {}).get(ANNOTATION)
    return Behaviour.parse(text) if text else None


def tagged(images: Mapping[str, str]) -> Behaviour:
    """What a word in a tag asks for, as in `app:v2-crash`. Maps each image to the name that it goes by."""
    for image, name in images.items():
        for word in re.split(r"[-_.]", _split(name)[1]):
            if word in WORDS[1:]:
                return Behaviour.parse(word, image)
    return Behaviour()


def requested(pod: Json) -> Behaviour:
    """What the pod itself asks for."""
    return annotated(pod) or tagged({c["image"]: c["image"] for c in pod["spec"]["containers"]})


def image_id(image: str, moves: int = 0) -> str:
    """The digest that an image resolves to, after its tag has been moved that many times."""
    repository, tag, digest = _split(image)
    made_up = hashlib.sha256(f"{repository}:{tag or 'latest'} {moves}".encode()).hexdigest()
    return f"{repository}@{digest or f'sha256:{made_up}'}"


def is_ready(pod: Json) -> bool:
    conditions = pod.get("status", {}).get("conditions") or ()
    return any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)


def status(pod: Json, behaviour: Behaviour, now: float, pull: Callable[[str], str] = image_id) -> Json:
    """The fields of status that a kubelet owns, as a merge patch. `now` is Unix time.

    Times and digests carry over from the pod's present status, so a settled pod gives what it has.
    """
    old = pod.get("status", {})
    time = datetime.fromtimestamp(math.floor(now), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    if behaviour.word == "unschedulable":
        refusal = _false("Unschedulable", "0/1 nodes are available: 1 Insufficient cpu.")
        conditions = _conditions(old, {"PodScheduled": refusal}, time)
        return {"phase": "Pending", "conditions": conditions, "containerStatuses": None}

    before = {c["name"]: c for c in old.get("containerStatuses") or ()}
    containers = [
        _container(
            spec,
            before.get(spec["name"], {}),
            behaviour if behaviour.image in ("", spec["image"]) else Behaviour(),
            time,
            pull,
        )
        for spec in pod["spec"]["containers"]
    ]
    ready = _readiness(c["name"] for c in containers if not c["ready"])
    verdicts = {name: ready if name.endswith("Ready") else {"status": "True"} for name in _CONDITIONS}
    return {
        "phase": "Running" if all(c["imageID"] for c in containers) else "Pending",
        "conditions": _conditions(old, verdicts, time),
        "containerStatuses": containers,
        "startTime": old.get("startTime", time),
    }


def _split(image: str) -> tuple[str, str, str]:
    """Repository, tag and digest. A colon before a slash belongs to the registry's port."""
    name, _, digest = image.partition("@")
    repository, colon, tag = name.rpartition(":")
    return (repository, tag, digest) if colon and "/" not in tag else (name, "", digest)


def _container(spec: Json, old: Json, behaviour: Behaviour, time: str, pull: Callable[[str], str]) -> Json:
    image = spec["image"]
    pulled = old.get("imageID") if old.get("image") == image else ""
    state = old.get("state", {})
    report = {
        "name": spec["name"],
        "image": image,
        "imageID": pulled or pull(image),
        "ready": False,
        "started": False,
        "restartCount": old.get("restartCount", 0),
        "lastState": old.get("lastState", {}),
    }
    if behaviour.word == "unpullable":
        message = f'Back-off pulling image "{image}": not found'
        return report | {"imageID": "", "state": _waiting("ImagePullBackOff", message)}
    if behaviour.word == "crash":
        code = int(behaviour.value)
        looping = _waiting("CrashLoopBackOff", f"back-off 10s restarting failed container={spec['name']}")
        if state != looping or report["lastState"].get("terminated", {}).get("exitCode") != code:
            ended = {"exitCode": code, "reason": "Error", "startedAt": time, "finishedAt": time}
            report |= {"lastState": {"terminated": ended}, "restartCount": report["restartCount"] + 1}
        return report | {"state": looping}
    # Slowness is in starting, so it does not unsettle a container that is already ready.
    ready = behaviour.word == "ready" or (behaviour.word == "slow" and bool(pulled and old["ready"]))
    running = state.get("running", {"startedAt": time})
    return report | {"ready": ready, "started": True, "state": {"running": running}}


def _waiting(reason: str, message: str) -> Json:
    return {"waiting": {"reason": reason, "message": message}}


def _false(reason: str, message: str) -> Json:
    return {"status": "False", "reason": reason, "message": message}


def _readiness(unready: Iterable[str]) -> Json:
    names = " ".join(unready)
    message = f"containers with unready status: [{names}]"
    return _false("ContainersNotReady", message) if names else {"status": "True"}


def _conditions(old: Json, verdicts: Mapping[str, Json], time: str) -> list[Json]:
    before = {c["type"]: c for c in old.get("conditions") or ()}
    conditions = []
    for name, verdict in verdicts.items():
        previous = before.get(name, {})
        since = previous.get("lastTransitionTime") if previous.get("status") == verdict["status"] else None
        conditions.append(
            {"type": name, "lastProbeTime": None, "lastTransitionTime": since or time} | verdict
        )
    return conditions + [c for name, c in before.items() if name not in _CONDITIONS]
