"""The words that cached objects are indexed under."""


def uses(namespace: str, revision: str) -> str:
    """Routes and VirtualServices that give a Revision a share or a tag."""
    return f"uses/{namespace}/{revision}"


def mentions(namespace: str, revision: str) -> str:
    """Routes that name a Revision but send it nothing."""
    return f"mentions/{namespace}/{revision}"


def follows(namespace: str, configuration: str) -> str:
    """Routes that target a Configuration's latest Revision."""
    return f"follows/{namespace}/{configuration}"


def asks(namespace: str, service_uid: str, share: int | str = "any") -> str:
    """A Knative Service, if it asks for this share for its latest Revision."""
    return f"asks/{namespace}/{service_uid}/{share}"


def latest(namespace: str, revision: str) -> str:
    """The Configuration whose latest created or latest ready Revision this is."""
    return f"latest/{namespace}/{revision}"


def serves(namespace: str, configuration: str) -> str:
    """VirtualServices that route to any Revision of a Configuration."""
    return f"serves/{namespace}/{configuration}"


def claims(host: str) -> str:
    """VirtualServices that list a host, given in its canonical spelling."""
    return f"claims/{host}"


def children(kind: str, namespace: str, owner_uid: str) -> str:
    """Anyone can copy a uid into a label or an owner reference, so only the owner's namespace counts."""
    return f"children/{kind}/{namespace}/{owner_uid}"


def ready_pods(namespace: str, revision_uid: str) -> str:
    return f"ready/{namespace}/{revision_uid}"


def failing_pods(namespace: str, revision_uid: str) -> str:
    return f"failing/{namespace}/{revision_uid}"


def orphans(namespace: str) -> str:
    """ReplicaSets that a Rollout once made, and that nothing controls now."""
    return f"orphans/{namespace}"


def marked(namespace: str, rollout: str) -> str:
    """Objects that carry a Rollout's stamp or claim."""
    return f"marked/{namespace}/{rollout}"


def rivals(api: str, instance_id: str = "") -> str:
    """Leases of the upstream controller for one of `settings.APIS`."""
    return f"rivals/{api}/{instance_id}"
