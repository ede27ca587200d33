"""`turnout promote`, `abort`, `retry` and `undo`."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import typer

from infra.cli import options, targets
from infra.cli.targets import Connection, Words
from shared import kinds
from shared.kinds import Key, Kind


def _give(
    connection: Connection, target: tuple[Kind, str], order: Callable[..., Awaitable[None]], detail: Any
) -> None:
    from infra.cli.reader import connected

    kind, name = target
    connected(connection, lambda reader: order(reader, Key(kind.id, reader.namespace, name), detail))


@options.using(connection=targets.connection)
def promote(
    words: Words,
    connection: Connection,
    full: Annotated[bool, typer.Option("--full", help="Skip all remaining steps.")] = False,
) -> None:
    """End a Rollout's pause or, if it is at none, skip the step that is running."""
    from infra.cli import orders

    _give(connection, targets.one(words, kinds.ROLLOUT), orders.promote, full)


@options.using(connection=targets.connection)
def abort(words: Words, connection: Connection) -> None:
    """Stop a Rollout's update, and send all traffic back to the stable version."""
    from infra.cli import orders, steering

    _give(connection, targets.one(words, kinds.ROLLOUT), orders.simply, steering.abort)


@options.using(connection=targets.connection)
def retry(words: Words, connection: Connection) -> None:
    """Start a Rollout's aborted update again."""
    from infra.cli import orders, steering

    _give(connection, targets.one(words, kinds.ROLLOUT), orders.simply, steering.retry)


@options.using(connection=targets.connection)
def undo(
    words: Words,
    connection: Connection,
    to_revision: Annotated[
        str,
        typer.Option(
            "--to-revision", metavar="REVISION", help="Its number or, for a Service, its number or name."
        ),
    ] = "",
) -> None:
    """Give a Rollout its previous template, or a Service's traffic to the Revision that served before."""
    from infra.cli import orders

    target = targets.one(words, kinds.ROLLOUT, kinds.KNATIVE_SERVICE)
    # To kubectl, revision 0 is the previous one.
    wanted = "" if to_revision == "0" else to_revision
    if target[0] == kinds.KNATIVE_SERVICE:
        _give(connection, target, orders.undo_service, wanted)
    elif wanted and not (wanted.isdecimal() and len(wanted) < 19):
        raise typer.BadParameter(f"A Rollout's revision is a number, and {wanted!r} is not.")
    else:
        _give(connection, target, orders.undo_rollout, int(wanted) if wanted else None)
