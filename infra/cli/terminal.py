"""Printing. Whatever comes from a cluster or a file is shown as text, never obeyed as markup or escapes."""

from rich.text import Text


def printable(value: object) -> str:
    """On one line, with control and direction characters spelled out."""
    line = str(value)
    return line if line.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def text(value: object, style: str = "") -> Text:
    return Text(printable(value), style)
