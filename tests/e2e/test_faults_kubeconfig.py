"""What the cluster client makes of a kubeconfig that is bad, or that changes under it."""

import pytest

from shared import cluster as cluster_module
from shared.cluster import Cluster
from shared.errors import ApiError, SetupError
from tests.faults.proxy import Proxy

BAD = {
    "empty": "",
    "a list": "- hunter22",
    "text": "hunter22",
    "broken YAML": "users:\n- user: {token: hunter22\n",
    "no such context": "current-context: gone\ncontexts: []\nclusters: []\n",
}


@pytest.mark.parametrize("text", BAD.values(), ids=BAD)
async def test_a_bad_kubeconfig_is_named_and_not_quoted(tmp_path, text):
    path = tmp_path / "kubeconfig"
    path.write_text(text)
    with pytest.raises(SetupError, match=str(path)) as raised:
        async with Cluster(path):
            pass
    assert "hunter22" not in str(raised.value)


async def test_renewing_credentials_never_moves_to_another_cluster(local, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "RENEWAL_PAUSE", 0)
    async with Proxy(local, tmp_path) as proxy, Cluster(proxy.kubeconfig) as cluster:
        proxy.rule = lambda request: 401
        local.kubeconfig_for(local.admin_token, proxy.kubeconfig)
        for _ in range(2):
            with pytest.raises(ApiError, match="now names another cluster"):
                await cluster.request("GET", "/version")
