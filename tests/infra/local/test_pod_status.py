import pytest

from infra.local.pod_status import WORDS, Behaviour, image_id, requested, status


def pod(*images):
    return {
        "metadata": {},
        "spec": {"containers": [{"name": f"c{i}", "image": m} for i, m in enumerate(images)]},
    }


@pytest.mark.parametrize("word", WORDS)
def test_time_alone_changes_nothing(word):
    first = status(pod("app:v1"), Behaviour.parse(word), now=100)
    assert status(pod("app:v1") | {"status": first}, Behaviour.parse(word), now=200) == first


def test_only_the_container_whose_tag_asks_misbehaves():
    subject = pod("crash:5000/crash", "app:crashless", "app:v2-crash")
    report = status(subject, requested(subject), now=0)
    assert [c["ready"] for c in report["containerStatuses"]] == [True, True, False]


def test_an_image_id_keeps_the_repository_and_any_digest():
    assert image_id("registry:5000/app:v1").startswith("registry:5000/app@sha256:")
    assert image_id("registry:5000/app:v1@sha256:abc") == "registry:5000/app@sha256:abc"


@pytest.mark.parametrize("text", ["carsh", "ready=1", "slow=soon", "slow=nan", "slow=-1", "crash=256"])
def test_nonsense_is_refused(text):
    with pytest.raises(ValueError, match=text.partition("=")[2] or text):
        Behaviour.parse(text)
