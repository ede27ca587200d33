"""Naming a cluster and a resource in it, the way kubectl does."""

from typing import Annotated, NamedTuple

import typer

from shared import kinds
from shared.kinds import Key, Kind
from shared.names import is_object_name

# The first is the one to print. A core Service is nothing of turnout's, so `service` means Knative's.
_NAMES = {
    kinds.KNATIVE_SERVICE: ("ksvc", "kservice", "service", "services"),
    kinds.ROUTE: ("route", "routes", "rt"),
    kinds.ROLLOUT: ("rollout", "rollouts", "ro"),
    kinds.CONFIGURATION: ("configuration", "configurations", "config", "cfg"),
    kinds.REVISION: ("revision", "revisions", "rev"),
}

Words = Annotated[list[str], typer.Argument(metavar="KIND/NAME", show_default=False)]


class Connection(NamedTuple):
    namespace: str
    context: str
    kubeconfig: str


def connection(
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NS", help="Default: the context's namespace.")
    ] = "",
    context: Annotated[str, typer.Option("--context", metavar="NAME", help="The kubeconfig context.")] = "",
    kubeconfig: Annotated[
        str, typer.Option("--kubeconfig", metavar="FILE", help="Default: KUBECONFIG.")
    ] = "",
) -> Connection:
    if namespace and not is_object_name(namespace):
        raise typer.BadParameter(f"{namespace!r} is not a namespace's name.")
    return Connection(namespace, context, kubeconfig)


def spelled(key: Key) -> str:
    return f"{_NAMES[kinds.KINDS[key.kind]][0]}/{key.name}"


def _kind(word: str) -> Kind | None:
    name, _, group = word.lower().partition(".")
    for kind, names in _NAMES.items():
        if name in names and group in ("", kind.group, ".".join(reversed(kind.api_version.split("/")))):
            return kind
    return None


def selection(words: list[str]) -> tuple[Kind, str]:
    """From `KIND`, `KIND/NAME` or `KIND NAME`."""
    word, *names = "/".join(words).split("/")
    if (kind := _kind(word)) is None:
        known = ", ".join(names[0] for names in _NAMES.values())
        raise typer.BadParameter(f"{word!r} is not a kind. Give KIND/NAME, where KIND is one of {known}.")
    if len(names) > 1:
        raise typer.BadParameter("Give one resource, as KIND/NAME or KIND NAME.")
    if names and not is_object_name(names[0]):
        raise typer.BadParameter(f"{names[0]!r} is not a valid name.")
    return kind, "".join(names)


def one(words: list[str], *allowed: Kind) -> tuple[Kind, str]:
    """A command that takes Rollouts also takes a bare name for one, as `kubectl argo rollouts` does."""
    if kinds.ROLLOUT in allowed and len(words) == 1 and "/" not in words[0] and not _kind(words[0]):
        words = ["rollout", *words]
    kind, name = selection(words)
    if not name:
        raise typer.BadParameter(f"Name the {kind.name}, as in {_NAMES[kind][0]}/NAME.")
    if allowed and kind not in allowed:
        raise typer.BadParameter(
            f"This is for a {' or a '.join(k.name for k in allowed)}, not a {kind.name}."
        )
    return kind, name
