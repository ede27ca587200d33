"""A split as weight bars."""

from collections.abc import Mapping

from rich.table import Table
from rich.text import Text

from infra.cli.terminal import text

WIDTH = 20
_COLOURS = ("green", "yellow", "cyan", "magenta", "blue")


def bar(percent: int, colour: str = _COLOURS[0]) -> Text:
    """Only 0 looks empty and only 100 looks full, so a 1% canary shows."""
    rounded = min(max(round(percent * WIDTH / 100), 1), WIDTH - 1)
    filled = 0 if percent <= 0 else WIDTH if percent >= 100 else rounded
    return Text.assemble(("█" * filled, colour), ("░" * (WIDTH - filled), "bright_black"))


def bars(split: Mapping[str, int], notes: Mapping[str, str] | None = None) -> Table:
    """One row for each name: the name, its bar, its percent and its note, if it has one."""
    rows = Table.grid(padding=(0, 2))
    rows.add_column(overflow="fold")
    rows.add_column(no_wrap=True)
    rows.add_column(no_wrap=True, justify="right")
    rows.add_column(overflow="fold")
    for index, (name, percent) in enumerate(split.items()):
        colour, note = _COLOURS[index % len(_COLOURS)], (notes or {}).get(name, "")
        rows.add_row(text(name), bar(percent, colour), text(f"{percent}%"), text(note, "dim"))
    return rows
