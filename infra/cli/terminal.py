"""Printing. Whatever comes from a cluster or a file is shown as text, never obeyed as markup or escapes."""

from collections.abc import Iterable, Sequence
from functools import cache

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from infra.cli.errors import printable

# Piped output is for grep, so it is not wrapped.
_PIPE_WIDTH = 4000


def text(value: object, style: str = "") -> Text:
    return Text(printable(value), style)


@cache
def _console() -> Console:
    console = Console()
    return console if console.is_terminal else Console(width=_PIPE_WIDTH)


def say(line: object = "", style: str = "", indent: int = 0) -> None:
    if _console().is_terminal:
        show(text(line, style), indent)
    else:
        print(" " * indent + printable(line))


def show(renderable: RenderableType, indent: int = 0) -> None:
    console = _console()
    with console.capture() as captured:
        console.print(renderable, width=max(console.width - indent, 1))
    for line in captured.get().splitlines() or [""]:
        print((" " * indent + line).rstrip())


def table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> Table:
    """Columns with no rules, as kubectl prints them. Only a cell that is already `Text` has a style."""
    grid = Table(box=None, show_header=bool(header), pad_edge=False, header_style="dim")
    for title in header:
        grid.add_column(title)
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text | Table) else text(cell) for cell in row))
    for column in grid.columns:
        column.overflow = "fold"
    return grid
