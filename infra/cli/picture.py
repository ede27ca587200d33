"""Turns a command's coloured output, on standard input, into the SVG picture that the docs show."""

import io
import re
import sys

from rich.console import Console
from rich.text import Text

WIDTH = 128


def svg(output: str, title: str) -> str:
    console = Console(record=True, width=WIDTH, file=io.StringIO())
    console.print(Text.from_ansi(output.rstrip()))
    # Without rich's web font, so that viewing the picture fetches nothing.
    return re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", console.export_svg(title=title), flags=re.DOTALL)


if __name__ == "__main__":
    print(svg(sys.stdin.read(), " ".join(sys.argv[1:])))
