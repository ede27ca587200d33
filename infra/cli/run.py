"""`turnout run`."""

from typing import Annotated, Literal

import typer

from infra.cli import options
from shared.settings import Settings

Part = Literal[
    "all",
    "watcher",
    "resolve-traffic",
    "compute-conditions",
    "patch-virtualservice",
    "sync-workloads",
    "update-status",
]


@options.using(settings=options.settings)
def run(part: Annotated[Part, typer.Argument(metavar="FUNCTION")], settings: Settings) -> None:
    """Run one part of the pipeline, or all of them in one process.

    FUNCTION is watcher, resolve-traffic, compute-conditions, patch-virtualservice, sync-workloads,
    update-status or all. It needs only KUBECONFIG and NATS_URL, and parts may start in any order.
    """
    from infra.runner import run_until_signalled
    from shared.message import FUNCTIONS, WATCHER

    run_until_signalled([WATCHER, *FUNCTIONS] if part == "all" else [part], settings)
