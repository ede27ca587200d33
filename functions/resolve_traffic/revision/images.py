"""The image digests that a Revision records, so that it wakes on the bytes that it ran."""

from collections.abc import Iterable

from shared.names import container_names
from shared.resources.core import Pod
from shared.resources.knative import ContainerImage, Revision


def digests(revision: Revision, pods: Iterable[Pod]) -> list[ContainerImage]:
    """Those that its first ready pod ran. Once recorded, they stay."""
    ready = [pod for pod in pods if pod.ready]
    if revision.status.container_statuses or not ready:
        return revision.status.container_statuses
    first = min(ready, key=lambda pod: (pod.status.condition("Ready").last_transition_time, pod.name))
    ran = {status.name: status.image_id.rpartition("://")[2] for status in first.status.container_statuses}
    containers = revision.spec["containers"]
    return [
        ContainerImage(name, ran[name])
        for name, container in zip(container_names(containers), containers, strict=True)
        # A node that has the same bytes under two names may report either, and the other may not be pullable.
        if "@" in ran.get(name, "") and _repository(ran[name]) == _repository(container["image"])
    ]


def _repository(image: str) -> str:
    """Without its tag or digest, and without the parts of a Docker Hub name that may be left out."""
    folder, slash, last = image.partition("@")[0].rpartition("/")
    name = folder + slash + last.partition(":")[0]
    return name.removeprefix("index.docker.io/").removeprefix("docker.io/").removeprefix("library/")
