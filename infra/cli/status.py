"""`turnout status`."""

from typing import Annotated

import typer

from infra.cli import options, targets
from infra.cli.targets import Connection
from shared import kinds


@options.using(connection=targets.connection)
def status(
    connection: Connection,
    words: Annotated[list[str] | None, typer.Argument(metavar="[KIND[/NAME]]", show_default=False)] = None,
    everywhere: Annotated[bool, typer.Option("--all-namespaces", "-A", help="List every namespace.")] = False,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Wait for success or failure.")] = False,
    timeout: Annotated[
        str, typer.Option("--timeout", metavar="DURATION", help="How long -w waits. 0 is for ever.")
    ] = "10m",
) -> None:
    """Show one resource's traffic, pods, steps and conditions, or list many.

    With -w it exits 0 once all are ready, 1 as soon as one has failed, and 3 at the timeout.
    """
    kind, name = targets.selection(words) if words else (None, "")
    if name and everywhere:
        raise typer.BadParameter("A name means nothing across namespaces: give -n instead of -A.")
    patience = options.seconds(timeout) or None

    from infra.cli.reader import Reader, connected
    from infra.cli.status_watch import Selection, report

    async def work(reader: Reader) -> int:
        listed = (kind,) if kind else (kinds.KNATIVE_SERVICE, kinds.ROUTE, kinds.ROLLOUT)
        selection = Selection(listed, "" if everywhere else reader.namespace, name)
        return await report(reader, selection, watch, patience)

    raise typer.Exit(connected(connection, work))
