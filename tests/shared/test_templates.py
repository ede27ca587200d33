"""Digests. What the API server really fills in is tested in `e2e/test_rollout_takeover.py`."""

import pytest

from shared.resources.argo import RoleMetadata
from shared.templates import digest, without_roles
from tests.manifests import HASH


def container(**fields):
    return pod(containers=[{"name": "app", "image": "app:v1", **fields}])


def pod(**fields):
    return {"spec": {"containers": [{"name": "app", "image": "app:v1"}], **fields}}


def cpu(amount):
    return container(resources={"limits": {"cpu": amount}})


SAME = {
    "defaults": (pod(), pod(dnsPolicy="ClusterFirst", securityContext={}, hostNetwork=False)),
    "the pull policy of a tag": (pod(), container(imagePullPolicy="IfNotPresent")),
    "the pull policy of no tag": (
        container(image="r:5000/a"),
        container(image="r:5000/a", imagePullPolicy="Always"),
    ),
    "spellings of a quantity": (cpu(0.5), cpu("500m")),
    "binary units": (cpu("1024Mi"), cpu("1Gi")),
    "the old name of the account": (pod(serviceAccount="a"), pod(serviceAccountName="a")),
}
DIFFERENT = {
    "the image": (pod(), container(image="app:v2")),
    "a pull policy that is not the default": (pod(), container(imagePullPolicy="Always")),
    "a quantity": (cpu("1"), cpu("1m")),
    "running as root": (pod(), pod(securityContext={"runAsUser": 0})),
    "false where absent means true": (pod(), pod(automountServiceAccountToken=False)),
    "no grace period": (pod(), pod(terminationGracePeriodSeconds=0)),
    "an empty argument": (container(args=["a"]), container(args=["a", ""])),
    "an empty label": (pod(), {**pod(), "metadata": {"labels": {"a": ""}}}),
    "the order of env": (
        container(env=[{"name": "a"}, {"name": "b"}]),
        container(env=[{"name": "b"}, {"name": "a"}]),
    ),
}


@pytest.mark.parametrize(("one", "other"), SAME.values(), ids=SAME)
def test_templates_that_make_the_same_pods_have_one_digest(one, other):
    assert digest(one) == digest(other)


@pytest.mark.parametrize(("one", "other"), DIFFERENT.values(), ids=DIFFERENT)
def test_templates_that_make_other_pods_have_another(one, other):
    assert digest(one) != digest(other)


def test_only_the_hash_and_the_injected_pairs_are_taken_off():
    template = {"metadata": {"labels": {HASH: "1", "role": "canary", "tier": "web"}}}
    role = RoleMetadata(labels={"role": "canary", "tier": "other"})
    assert without_roles(template, role)["metadata"]["labels"] == {"tier": "web"}
