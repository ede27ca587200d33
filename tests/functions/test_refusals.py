"""What status and Events say of a write that the API server refused."""

import pytest

from shared import kinds
from tests import manifests
from tests.functions.resolve_traffic.rollout.shop import ROLLOUT, Shop, key
from tests.rollouts import PAUSE, weight


def with_env(value):
    container = {
        "name": "app",
        "image": f"shop:{value}",
        "env": [{"name": "KEY", "value": f"secret-{value}"}],
    }
    return {"spec": {"template": {"spec": {"containers": [container]}}}}


@pytest.mark.parametrize(
    "denial",
    [
        'admission webhook "env" denied the request',
        "replicasets.apps is forbidden: ValidatingAdmissionPolicy 'env' with binding 'env' denied request",
    ],
)
@pytest.mark.parametrize(("version", "shown"), [("v1", "(the reason is left out"), ("v2", "plain ***")])
def test_a_refusal_shows_no_env_value_of_the_present_template_or_an_earlier_one(denial, version, shown):
    *named, rollout = manifests.rollout(steps=[weight(50), PAUSE])
    shop = Shop.healthy([*named, manifests.edited(rollout, with_env("v1"))])
    shop.edit(with_env("v2"))
    shop.forbidden = {key(kinds.REPLICA_SET, shop.replica_set(version)["metadata"]["name"])}
    shop.refusal = f"{denial}: plain secret-{version}"
    shop.edit({"spec": {"replicas": 8}})
    [*_, event] = (w.write.body["message"] for w in shop.writes if w.write.key.kind == kinds.EVENT.id)
    for said in (event, shop.status["message"], shop.last[ROLLOUT].journal.error):
        assert (denial in said, shown in said, "secret" in said) == (True, True, False)
