"""A split as weight bars."""

import itertools
from collections.abc import Mapping

from rich.text import Text

from infra.cli.terminal import table, text

WIDTH = 20
_COLOURS = ("green", "yellow", "cyan", "magenta", "blue")


def bar(percent: int, colour: str = _COLOURS[0]) -> Text:
    """Only 0 looks empty and only 100 looks full, so a 1% canary shows."""
    rounded = min(max(round(percent * WIDTH / 100), 1), WIDTH - 1)
    filled = 0 if percent <= 0 else WIDTH if percent >= 100 else rounded
    return Text.assemble(("█" * filled, colour), ("░" * (WIDTH - filled), "bright_black"))


def bars(split: Mapping[str, int], notes: Mapping[str, str] | None = None) -> Text:
    """One line for each name: the name, its bar, its percent and its note, if it has one."""
    return table(
        (name, bar(percent, colour), f"{percent:3}%", text((notes or {}).get(name, ""), "dim"))
        for (name, percent), colour in zip(split.items(), itertools.cycle(_COLOURS))
    )
