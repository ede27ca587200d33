"""The rules for a Route, or for a Service's traffic. Upstream's CRDs leave them to a webhook."""

from collections.abc import Iterator, Sequence

from shared.limits import MAX_TARGETS
from shared.names import DNS_LABEL_RULE, host_label, is_dns_label, is_object_name
from shared.plans.route import Finding
from shared.resources.knative import ON_MISSING, ROLLOUT_DURATION, VISIBILITY_LABEL, Target
from shared.resources.meta import Object
from shared.times import parse_duration


def first_problem(owner: Object, traffic: Sequence[Target]) -> Finding | None:
    for problem in _problems(owner, traffic):
        return Finding("invalid", problem)
    for index, target in enumerate(traffic):
        if not is_dns_label(label := host_label(owner.name, target.tag)):
            detail = f'invalid domain name "{label}": its first label is over 63 characters'
            return Finding("invalid-host", f"domain name error: spec.traffic[{index}].tag: {detail}")
    return None


def rollout_duration(owner: Object) -> float | None:
    text = owner.metadata.annotations.get(ROLLOUT_DURATION)
    return parse_duration(text) if text else 0


def _problems(owner: Object, traffic: Sequence[Target]) -> Iterator[str]:
    if owner.unreadable:
        yield owner.unreadable
    if not is_dns_label(owner.name):
        yield f"metadata.name: not a DNS 1035 label ({DNS_LABEL_RULE})"
    if len(traffic) > MAX_TARGETS:
        yield f"spec.traffic: has {len(traffic)} targets, and the limit is {MAX_TARGETS}"
    tags = set()
    for index, target in enumerate(traffic):
        yield from (f"spec.traffic[{index}]{problem}" for problem in _target_problems(target))
        if target.tag and target.tag in tags:
            yield f'spec.traffic[{index}].tag: Multiple definitions for "{target.tag}"'
        tags.add(target.tag)
    if (total := sum(target.percent or 0 for target in traffic)) != 100:
        yield f"spec.traffic: Traffic targets sum to {total}, want 100"
    # Upstream takes a misspelled value to mean public.
    if (visibility := owner.metadata.labels.get(VISIBILITY_LABEL, "")) not in ("", "cluster-local"):
        yield f'metadata.labels[{VISIBILITY_LABEL}]: "{visibility}" is not "cluster-local"'
    if (on_missing := owner.metadata.annotations.get(ON_MISSING, "")) not in ("", "hold", "redistribute"):
        yield f'metadata.annotations[{ON_MISSING}]: "{on_missing}" is neither "hold" nor "redistribute"'
    if (duration := rollout_duration(owner)) is None or duration % 1:
        yield f"metadata.annotations[{ROLLOUT_DURATION}]: not a duration in whole seconds, such as 90s or 5m"


def _target_problems(target: Target) -> Iterator[str]:
    if bool(target.revision_name) == bool(target.configuration_name):
        got = "both" if target.revision_name else "neither"
        yield f": expected exactly one of revisionName and configurationName, got {got}"
    for field, name in (
        ("revisionName", target.revision_name),
        ("configurationName", target.configuration_name),
    ):
        if name and not is_object_name(name):
            yield f'.{field}: "{name}" is not a valid name'
    if not 0 <= (target.percent or 0) <= 100:
        yield f".percent: expected 0 <= {target.percent} <= 100"
    if target.tag and not is_dns_label(target.tag):
        yield f'.tag: not a DNS 1035 label: "{target.tag}" ({DNS_LABEL_RULE})'
    if target.latest_revision is bool(target.revision_name):
        name, latest = target.revision_name, str(target.latest_revision).lower()
        yield f'.latestRevision: may not set revisionName "{name}" when latestRevision is {latest}'
    if target.url:
        yield ".url: may not be set in spec"
