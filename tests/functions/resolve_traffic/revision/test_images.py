import pytest

from functions.resolve_traffic.revision.images import digests
from shared.resources.core import ContainerStatus, Pod, PodStatus
from shared.resources.knative import ContainerImage, Revision, RevisionStatus
from shared.resources.meta import Condition
from tests.manifests import template


def pod(image_id, ready="True", since="2030-01-01T00:00:00Z"):
    conditions = [Condition("Ready", ready, last_transition_time=since)]
    containers = [ContainerStatus("istio-proxy", True, "proxy@sha256:0")]
    containers.append(ContainerStatus("user-container", True, image_id))
    return Pod(status=PodStatus(conditions, container_statuses=containers))


def recorded(image, *pods, before=()):
    revision = Revision(spec=template(image)["spec"], status=RevisionStatus(container_statuses=list(before)))
    return [each.image_digest for each in digests(revision, pods)]


@pytest.mark.parametrize(
    ("image", "ran", "want"),
    [
        ("app:v1", "app@sha256:1", ["app@sha256:1"]),
        ("app", "docker.io/library/app@sha256:1", ["docker.io/library/app@sha256:1"]),
        ("index.docker.io/me/app:v1", "docker-pullable://me/app@sha256:1", ["me/app@sha256:1"]),
        ("example.com:5000/app", "example.com:5000/app@sha256:1", ["example.com:5000/app@sha256:1"]),
        ("example.com:5000/app", "example.com:6000/app@sha256:1", []),
        ("index.example.com/app", "example.com/app@sha256:1", []),
        ("app:v1", "example.com/mirror/app@sha256:1", []),
        ("app:v1", "sha256:1", []),
        ("app:v1", "", []),
    ],
)
def test_a_digest_counts_only_for_the_same_repository(image, ran, want):
    assert recorded(image, pod(ran)) == want


def test_the_first_ready_pod_decides():
    late, unready = pod("app@sha256:2", since="2031-01-01T00:00:00Z"), pod("app@sha256:3", "False", "")
    assert recorded("app", late, unready, pod("app@sha256:1")) == ["app@sha256:1"]
    assert recorded("app", unready) == []


def test_a_recorded_digest_stays():
    before = [ContainerImage("user-container", "app@sha256:1")]
    assert recorded("app", pod("app@sha256:2"), before=before) == ["app@sha256:1"]
