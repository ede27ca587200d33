import pytest
import typer
from rich.console import Console

from infra.cli import options, picture, targets
from infra.cli.bars import WIDTH, bar, bars
from shared import kinds


@pytest.mark.parametrize(
    ("percent", "filled"), [(0, 0), (1, 1), (50, WIDTH // 2), (99, WIDTH - 1), (100, WIDTH)]
)
def test_only_nothing_looks_empty_and_only_everything_full(percent, filled):
    assert (bar(percent).plain.count("█"), len(bar(percent))) == (filled, WIDTH)


def test_names_are_shown_and_not_obeyed():
    console = Console(width=100, color_system=None)
    with console.capture() as captured:
        console.print(bars({"[red]a\x1b[2J\n": 100}))
    assert captured.get().startswith(r"[red]a\x1b[2J\n  █")


def test_the_picture_fetches_nothing():
    svg = picture.svg("\x1b[32mReady\x1b[0m", "turnout")
    assert ("Ready" in svg, "https:" in svg) == (True, False)


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("ksvc/a", kinds.KNATIVE_SERVICE),
        ("Service a", kinds.KNATIVE_SERVICE),
        ("services.serving.knative.dev/a", kinds.KNATIVE_SERVICE),
        ("rollouts.v1alpha1.argoproj.io a", kinds.ROLLOUT),
        ("rt/a", kinds.ROUTE),
    ],
)
def test_resources_are_named_as_for_kubectl(words, kind):
    assert targets.one(words.split()) == (kind, "a")


@pytest.mark.parametrize("words", ["deployment/a", "ro", "ro/", "ro a b", "ro/..", "ro/a?watch=1", "route/a"])
def test_other_words_are_refused(words):
    with pytest.raises(typer.BadParameter):
        targets.one(words.split(), kinds.ROLLOUT)


def test_an_instance_serves_only_rollouts_unless_told_otherwise():
    assert options.policy(instance_id="blue").kinds == ("rollout",)
    assert options.policy(instance_id="blue", kinds="route,rollout").kinds == ("route", "rollout")
