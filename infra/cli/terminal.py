"""Printing. Whatever comes from a cluster or a file is shown as text, never obeyed as markup or escapes."""

from collections.abc import Iterable, Sequence
from functools import cache

from rich.console import Console
from rich.text import Text

from infra.cli.errors import printable


def text(value: object, style: str = "") -> Text:
    return Text(printable(value), style)


@cache
def _terminal() -> Console | None:
    console = Console()
    return console if console.is_terminal else None


def say(line: object = "", style: str = "", indent: int = 0) -> None:
    show(text(line, style), indent)


def show(block: Text, indent: int = 0) -> None:
    """Lines are left for the terminal to wrap, as kubectl's are, so they can be copied and searched whole."""
    if terminal := _terminal():
        lines = (Text(" " * indent) + line for line in block.split(allow_blank=True))
        terminal.print(Text("\n").join(lines), soft_wrap=True)
    else:
        print("\n".join((" " * indent + line).rstrip() for line in block.plain.split("\n")))


def table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> Text:
    """Columns with no rules. rich's own tables take too long for a thousand resources."""
    lines = [[cell if isinstance(cell, Text) else text(cell) for cell in row] for row in rows]
    if header:
        lines.insert(0, [text(title, "dim") for title in header])
    widths = [max(cell.cell_len for cell in column) for column in zip(*lines, strict=True)]
    block = Text()
    for number, cells in enumerate(lines):
        gap = "\n" if number else ""
        for cell, width in zip(cells, widths, strict=True):
            if cell:
                block.append(gap).append(cell)
                gap = ""
            gap += " " * (width + 2 - cell.cell_len)
    return block
