"""`turnout demo`: a Service and a Rollout on a throwaway cluster, with their weights shown as they move."""

import sys
import tempfile
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import structlog
import yaml
from rich.console import Console

from infra.local.dev import SIMULATED, running, until_interrupted
from infra.local.servers import LocalCluster
from infra.local.stage import Stage, Surprise
from shared.cluster import Cluster
from shared.kinds import KNATIVE_SERVICE, ROLLOUT
from shared.resources.meta import Json
from shared.settings import Policy, Settings

POLICY = Policy(domain="example.com", gateway="istio-system/public", drain_delay=1)
NEXT_IMAGE = "nginxinc/nginx-unprivileged:1.28"


def _example(name: str) -> list[Json]:
    return list(yaml.safe_load_all(files("infra").joinpath("examples", name).read_text()))


def _split(**percents: int) -> Json:
    targets = [{"revisionName": name.replace("_", "-"), "percent": share} for name, share in percents.items()]
    return {"spec": {"traffic": targets}}


def _ready(status: str, saying: str = "") -> Callable[[Json], bool]:
    def check(found: Json) -> bool:
        ready = [c for c in found["conditions"] if c["type"] in ("Ready", "RoutesReady")]
        return all(c["status"] == status for c in ready) and any(
            saying in c.get("message", "") for c in ready
        )

    return check


def _phase(phase: str, step: int) -> Callable[[Json], bool]:
    return lambda found: (found["phase"], found.get("currentStepIndex")) == (phase, step)


async def _release(stage: Stage, local: LocalCluster) -> None:
    stage.feature(KNATIVE_SERVICE, "hello")
    stage.say("A Knative Service becomes a Revision, pods, a Route and a VirtualService.")
    await stage.create(_example("service.yaml"))
    await stage.expect({"hello-v1": 100}, _ready("True"))

    stage.say("A release asks for 80/20, but the candidate's pod is slow. The split is held.")
    local.kubelet.set("default", NEXT_IMAGE, "unready")
    await stage.patch({"spec": _example("service-canary.yaml")[0]["spec"]})
    await stage.expect({"hello-v1": 100}, _ready("Unknown", "not yet ready"))

    stage.say("The pod turns ready, and traffic moves.")
    local.kubelet.set("default", NEXT_IMAGE, "ready")
    await stage.expect({"hello-v1": 80, "hello-v2": 20}, _ready("True"))

    stage.say("A shift to 30/70 goes through the pipeline under one trace.")
    await stage.patch(_split(hello_v1=30, hello_v2=70))
    await stage.expect({"hello-v1": 30, "hello-v2": 70}, _ready("True"))
    await stage.show_route_reconcile(local.nats_url)

    stage.say("A typo sends everything to hello-v3, which does not exist. Nothing changes.")
    await stage.patch(_split(hello_v3=100))
    await stage.expect({"hello-v1": 30, "hello-v2": 70}, _ready("False", "not found"))

    stage.say("With the typo fixed, the release completes.")
    await stage.patch(_split(hello_v2=100))
    await stage.expect({"hello-v2": 100}, _ready("True"))


async def _rollout(stage: Stage) -> None:
    stage.feature(ROLLOUT, "shop")
    stage.say("An Argo Rollout runs through the same pipeline.")
    objects = _example("rollout.yaml")
    await stage.create(objects)
    await stage.expect({"stable": 100, "canary": 0}, _phase("Healthy", 4))

    stage.say("A new image gets its pods, then 30%, and pauses.")
    template = objects[-1]["spec"]["template"]
    template["spec"]["containers"][0]["image"] = NEXT_IMAGE
    await stage.patch({"spec": {"template": template}})
    await stage.expect({"stable": 70, "canary": 30}, _phase("Paused", 1))

    promote = {"status": {"pauseConditions": None}}
    stage.say("Promoted, it takes 70%.")
    await stage.patch(promote, "status")
    await stage.expect({"stable": 30, "canary": 70}, _phase("Paused", 3))

    stage.say("Promoted again, it takes everything and becomes the stable version.")
    await stage.patch(promote, "status")
    await stage.expect({"stable": 100, "canary": 0}, _phase("Healthy", 4))


def main() -> None:
    console = Console(highlight=False, soft_wrap=True)

    async def perform() -> None:
        console.print(f"Starting a cluster on this machine.\n{SIMULATED}")
        async with running(Path(directory), Settings(POLICY)) as local, Cluster(local.kubeconfig) as cluster:
            stage = Stage(cluster, console)
            await _release(stage, local)
            await _rollout(stage)

    with tempfile.TemporaryDirectory(prefix="turnout-demo-") as directory:
        structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
        try:
            if not until_interrupted(perform):
                sys.exit(130)
        except Surprise as surprise:
            sys.exit(f"The demo failed: {surprise}")
    console.print("\nEvery step ended as expected, and the cluster is gone. To try your own: turnout dev")
