"""The arithmetic of shares, for Routes and Rollouts alike."""

from collections.abc import Iterable, Mapping, Sequence

Split = dict[str, int]


def merge(shares: Iterable[tuple[str, int]]) -> Split:
    """Add up the shares of each destination, in first-seen order, leaving out those with none."""
    split: Split = {}
    for name, share in shares:
        if share > 0:
            split[name] = split.get(name, 0) + share
    return split


def apportion(total: int, shares: Sequence[int]) -> list[int]:
    """Divide `total` in proportion to `shares`, by largest remainder. Earlier shares win ties."""
    whole = sum(shares)
    if not whole:
        return [0] * len(shares)
    parts = [total * share // whole for share in shares]
    by_remainder = sorted(range(len(shares)), key=lambda i: -(total * shares[i] % whole))
    for index in by_remainder[: total - sum(parts)]:
        parts[index] += 1
    return parts


def gaining(before: Mapping[str, int], after: Mapping[str, int]) -> set[str]:
    return {name for name, share in after.items() if share > before.get(name, 0)}


def pods_for(percent: int, replicas: int) -> int:
    """How many of `replicas` pods a share needs, rounded up."""
    return -(-replicas * percent // 100)


def share_for(pods: int, replicas: int) -> int:
    """The share that so many of `replicas` pods can take, rounded down."""
    return min(100, 100 * pods // replicas) if replicas > 0 else 0


def describe(split: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {share}%" for name, share in split.items()) or "nothing"
