"""`turnout explain`."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from infra.cli import options, targets
from infra.cli.errors import Refused, printable
from infra.cli.targets import Connection, Words
from shared.kinds import Key
from shared.settings import Nats, Policy


@options.using(connection=targets.connection, nats=options.nats, policy=options.policy)
def explain(
    words: Words,
    connection: Connection,
    nats: Nats,
    policy: Policy,
    last: Annotated[int, typer.Option("--last", metavar="N", min=0, help="How many reconciles to show.")] = 3,
    save: Annotated[
        Path | None,
        typer.Option(
            "--save", metavar="FILE", help="Write the newest reconcile, for `turnout plan -f` to replay."
        ),
    ] = None,
    trace: Annotated[
        str,
        typer.Option("--trace", metavar="ID", help="Save the reconcile whose trace id starts so instead."),
    ] = "",
) -> None:
    """Say what is serving, what is wanted, what is in the way and what happens next.

    Recent reconciles come from NATS, and so do the running turnout's options. Without NATS it goes by
    the options given here.
    """
    kind, name = targets.one(words)
    if trace and not save:
        raise typer.BadParameter("--trace picks the reconcile for --save, so give both.")

    from infra.cli import explanation
    from infra.cli.reader import connected

    result = connected(
        connection,
        lambda reader: explanation.explain(reader, Key(kind.id, reader.namespace, name), nats, policy),
    )
    explanation.print_explanation(result, last)
    if save:
        record = explanation.to_save(result, trace)
        try:
            save.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")
        except OSError as error:
            raise Refused(f"Cannot write {save}: {error.strerror}") from error
        print(printable(f"Saved, with env values masked. Replay it with: turnout plan -f {save}"))
