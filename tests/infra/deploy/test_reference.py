"""docs/reference.md keeps up with the code."""

import re
from pathlib import Path

import typer

from infra.cli.main import app
from tests.infra.deploy.series import declared

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/reference.md").read_text()


def test_it_lists_every_command_and_option():
    commands = typer.main.get_command(app).commands
    assert [name for name in commands if not re.search(rf"^\| `{name}\b", PAGE, re.MULTILINE)] == []
    options = {name for command in commands.values() for option in command.params for name in option.opts}
    assert {name for name in options if name.startswith("--")} - set(re.findall(r"--[a-z-]+", PAGE)) == set()


def test_it_lists_just_the_metrics_that_exist_with_their_labels():
    rows = re.findall(r"^\| `(turnout_\w+)` \|(.*?)\|", PAGE, re.MULTILINE)
    listed = {name: set(re.findall(r"\w+", labels)) for name, labels in rows}
    assert listed == {name.removesuffix("_bucket"): labels for name, labels in declared().items()}


def test_it_lists_every_annotation_and_label_of_turnouts_own():
    source = "".join(
        path.read_text() for top in ("shared", "functions") for path in (ROOT / top).rglob("*.py")
    )
    assert {key for key in re.findall(r"turnout\.dev/[a-z-]+", source) if key not in PAGE} == set()
