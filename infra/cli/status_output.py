"""What `turnout status` prints."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from rich.text import Text

from functions.resolve_traffic.rollout.fleet import revision as revision_number
from infra.cli import verdicts, wording
from infra.cli.bars import bars
from infra.cli.targets import spelled
from infra.cli.terminal import say, show, table, text
from infra.cli.verdicts import STYLES, Resource, Verdict
from shared.kinds import Key
from shared.resources.argo import HASH_LABEL, Rollout
from shared.resources.core import Workload
from shared.resources.knative import KnativeService, Revision, Route
from shared.weights import apportion, describe


class Row(NamedTuple):
    key: Key
    resource: Resource
    verdict: Verdict


def _traffic(resource: Resource) -> str:
    split = verdicts.split(resource)
    return describe(split) if split else ""


def _position(resource: Resource) -> str:
    if not isinstance(resource, Rollout) or resource.status.promoted or resource.status.abort:
        return ""
    index, count = resource.status.current_step_index, len(resource.canary.steps)
    return f"step {index + 1} of {count}" if index is not None and index < count else ""


def progress(row: Row) -> str:
    details = (_position(row.resource), _traffic(row.resource), row.verdict.message)
    return f"{row.key}: {'; '.join(filter(None, (row.verdict.word, *details)))}"


def listing(rows: Sequence[Row], with_namespace: bool) -> None:
    first = 0 if with_namespace else 1
    lines = [
        (
            key.namespace,
            spelled(key),
            text(verdict.word, STYLES[verdict.state]),
            _traffic(resource) or "-",
            "; ".join(filter(None, (_position(resource), verdict.message))),
        )[first:]
        for key, resource, verdict in rows
    ]
    show(table(lines, ("NAMESPACE", "NAME", "STATE", "TRAFFIC", "MESSAGE")[first:]))


def heading(row: Row) -> None:
    url = getattr(row.resource.status, "url", "")
    parts = text(row.key, "bold"), text(row.verdict.word, STYLES[row.verdict.state]), text(url)
    show(Text("  ").join(parts))


def revision_names(resource: Route | KnativeService) -> list[str]:
    """Those that serve, and then those that are meant to."""
    names = [entry.revision_name for entry in resource.status.traffic]
    names += [target.revision_name for target in resource.spec.traffic]
    names.append(getattr(resource.status, "latest_created_revision_name", ""))
    return [name for name in dict.fromkeys(names) if name]


def revision_pods(revision: Revision) -> str:
    status = revision.status
    if status.desired_replicas is None:
        return ""
    if status.condition("Active").reason == "NoTraffic":
        return "idle"
    return f"{status.actual_replicas or 0}/{status.desired_replicas} pods"


def targets(resource: Route | KnativeService, revisions: Mapping[str, Revision | None]) -> None:
    notes = {}
    for name, revision in revisions.items():
        entries = [entry for entry in resource.status.traffic if entry.revision_name == name]
        words = [revision_pods(revision) if revision else "does not exist"]
        words += ["latest"] if any(entry.latest_revision for entry in entries) else []
        words += [f"tag {entry.tag}" for entry in entries if entry.tag]
        words += [revision.ready.reason] if revision and revision.ready.status != "True" else []
        notes[name] = ", ".join(filter(None, words))
    if revisions:
        show(bars(dict.fromkeys(revisions, 0) | verdicts.split(resource), notes), 2)


def rollout(resource: Rollout, replica_sets: Sequence[Workload]) -> None:
    status = resource.status
    sides = {status.current_pod_hash: "canary", status.stable_rs: "stable"}
    shown = {
        sides.get(replica_set.metadata.labels[HASH_LABEL], replica_set.name): replica_set
        for replica_set in sorted(replica_sets, key=revision_number)
        if replica_set.metadata.labels[HASH_LABEL] in sides or replica_set.spec.replicas
    }
    # With no router, requests spread evenly over the pods.
    by_pods = dict(zip(shown, apportion(100, [each.available for each in shown.values()]), strict=True))
    split = dict.fromkeys(shown, 0) | (verdicts.split(resource) or by_pods)
    notes = {
        side: f"{each.available}/{each.spec.replicas} pods, revision {revision_number(each)}"
        + ("" if side == each.name else f", {each.name}")
        for side, each in shown.items()
    }
    if split:
        show(bars(split, notes), 2)
    if resource.canary.steps:
        say()
        show(table(_steps(resource), ("STEP", "STATE")), 2)


def _steps(resource: Rollout) -> list[tuple[Text, Text]]:
    status, rows = resource.status, []
    at = status.current_step_index or 0
    for index, step in enumerate(resource.canary.steps):
        if status.promoted or index < at:
            word, style = "done", "dim"
        elif index > at or status.abort or not status.current_pod_hash:
            word, style = "", ""
        else:
            word, style = "paused" if status.pause_conditions or resource.spec.paused else "running", "bold"
        rows.append(
            (text(f"{index + 1}. {wording.step(msgspec.to_builtins(step))}", style), text(word, style))
        )
    return rows


def conditions(resource: Resource) -> None:
    if resource.status.conditions:
        say()
        show(wording.conditions(resource.status.conditions), 2)
    if not verdicts.observed(resource):
        say("This status is from before its latest spec, which turnout has not seen yet.", "yellow", 2)
