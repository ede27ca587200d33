"""`turnout plan`."""

import gc
import time
from typing import Annotated, Literal

import typer

from infra.cli import options
from infra.cli.errors import Refused
from shared.settings import Policy


@options.using(policy=options.policy)
def plan(
    policy: Policy,
    files: Annotated[
        list[str],
        typer.Option("--filename", "-f", metavar="FILE", help="A file, a folder, or - for standard input."),
    ],
    more: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", hidden=True)] = None,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NS", help="For manifests that name none.")
    ] = "default",
    output: Annotated[Literal["text", "json"], typer.Option("--output", "-o", help="The format.")] = "text",
) -> None:
    """Show what manifests would lead to, with no cluster.

    An object that comes a second time is an edit of the first, so `-f live.yaml -f edited.yaml` shows a
    change. A recording from `explain --save` is replayed. It exits 1 if a manifest is invalid or a
    replay decides otherwise. The input may be up to 32 MiB.
    """
    from infra.cli import plan_output
    from infra.offline import documents, inputs, preview, replay

    if more and len(files) > 1:
        raise typer.BadParameter("Order matters, so give every file its own -f, or all after one.")
    # A rehearsal keeps nearly all that it makes, so looking for garbage only costs time.
    gc.set_threshold(100_000)
    try:
        sources = documents.sources([*files, *(more or ())])
        record = replay.recording_in(sources[0]) if len(sources) == 1 else None
    except documents.Unreadable as error:
        raise Refused(error) from error
    result = (
        replay.replay(record)
        if record
        else preview.preview(inputs.read(sources, namespace), policy, time.time())
    )
    plan_output.write(result, as_json=output == "json")
    raise typer.Exit(0 if (result.same if isinstance(result, replay.Replay) else result.valid) else 1)
