"""Draws the rates of `routes` as a bar chart: `python -m tests.benchmarks.chart FIGURES.json CHART.svg`."""

import argparse
import json
from html import escape
from pathlib import Path

from tests.benchmarks.scenarios.routes import FLOOR, RATES

WIDTH, LEFT, RIGHT, ROW = 720, 190, 60, 22
# Mid-tones, which can be read on a white page and on a dark one.
INK = "#767e88"
COLOURS = {"turnout": "#2f81f7", "turnout-six": "#2f81f7", FLOOR: "#8b949e"}
OTHER_COLOUR = "#d9822b"
LABELS = {
    "turnout": "turnout, one process",
    "turnout-six": "turnout, six processes",
    FLOOR: "floor: writes alone",
}
HEADINGS = {"create": "Create all", "edit": "Edit all", "move": "One Configuration change moves all"}


def _text(x, y, text, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(text)}</text>'


def draw(result):
    rates = result["medians"][RATES]
    scale = (WIDTH - LEFT - RIGHT) / max(rate for row in rates.values() for rate in row.values())
    title = f"{RATES}, with {result['size']:,} Routes (more is better)"
    shapes, y = [_text(8, 22, title, 'font-size="16" font-weight="600"')], 30
    for change, heading in HEADINGS.items():
        y += 28
        shapes.append(_text(LEFT, y, heading, 'font-weight="600"'))
        for contender in sorted(rates, key=lambda name: (name not in LABELS, name != FLOOR)):
            y += ROW
            rate, colour = rates[contender][change], COLOURS.get(contender, OTHER_COLOUR)
            shapes += [
                _text(LEFT - 10, y, LABELS.get(contender, contender), 'text-anchor="end"'),
                f'<rect x="{LEFT}" y="{y - 13}" width="{rate * scale:.1f}" height="16" fill="{colour}"/>',
                _text(LEFT + rate * scale + 6, y, f"{rate:,.0f}"),
            ]
    size = f'width="{WIDTH}" height="{y + 14}" viewBox="0 0 {WIDTH} {y + 14}"'
    style = f'font-family="sans-serif" font-size="14" fill="{INK}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {style}>'
    return "\n".join([opening, f"<title>{escape(title)}</title>", *shapes, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.chart", description=__doc__)
    parser.add_argument("figures", type=Path, help="what --json saved")
    parser.add_argument("chart", type=Path)
    asked = parser.parse_args()
    if (result := json.loads(asked.figures.read_text())["scenarios"].get("routes")) is None:
        parser.error(f"{asked.figures} has no figures for routes")
    asked.chart.write_text(draw(result))


if __name__ == "__main__":
    main()
