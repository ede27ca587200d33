"""The entry point."""

import sys

import typer

from infra.cli import dev, explain, plan, run, status, steer
from infra.cli.errors import Refused, printable
from shared.errors import ApiError, SetupError

app = typer.Typer(
    help="Moves traffic between versions of a service through Istio, and never onto one that cannot answer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_SEEING = (plan.plan, status.status, explain.explain)
_STEERING = (steer.promote, steer.abort, steer.retry, steer.undo)
for command in (dev.demo, dev.dev, run.run, *_SEEING, *_STEERING, dev.crds):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="turnout")
    except (SetupError, ApiError, Refused) as error:
        sys.exit("\n".join(map(printable, f"error: {error}".split("\n"))))
