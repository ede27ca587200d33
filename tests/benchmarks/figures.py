"""Figures are nested dicts: by table, then row, then column."""

from statistics import median

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def medians(runs):
    if isinstance(runs[0], dict):
        keys = dict.fromkeys(key for run in runs for key in run)
        return {key: medians([run[key] for run in runs if key in run]) for key in keys}
    return median(runs)


def merge(figures, more):
    for title, rows in more.items():
        figures.setdefault(title, {}).update(rows)


def milliseconds_each(seconds, count):
    """A row from CPU seconds by process."""
    return {name: 1000 * spent / count for name, spent in seconds.items()}


def show(figures):
    # Wide enough that no figure is ever cut short.
    console = Console(width=240)
    for title, rows in figures.items():
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        table = Table("", box=box.MARKDOWN)
        for column in columns:
            table.add_column(Text(column), justify="right")
        for name, row in rows.items():
            table.add_row(Text(name), *(_number(row[column]) if column in row else "" for column in columns))
        console.print(Text(title, "bold"), table)


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
