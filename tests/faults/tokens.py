"""A service account's token, kept in a file and rotated as a kubelet does it."""

from infra.local.process import write_private

BINDINGS = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"


class Token:
    """The proxy refuses the earlier ones, since the API server would accept them for ten seconds more."""

    def __init__(self, kube, proxy, directory):
        self._kube, self._proxy, self._file = kube, proxy, directory / "token"
        self._accounts = f"/api/v1/namespaces/{kube.namespace}/serviceaccounts"

    async def create(self, local):
        """Returns a kubeconfig that uses it, by way of the proxy."""
        kube = self._kube
        group = {"kind": "Group", "name": f"system:serviceaccounts:{kube.namespace}"}
        binding = {"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [group]}
        await kube.call("POST", BINDINGS, {"metadata": {"name": kube.namespace}, **binding})
        await kube.call("POST", self._accounts, {"metadata": {"name": "turnout"}})
        await self._issue()
        return local.kubeconfig_for(self._file, self._file.with_name("token-kubeconfig"), self._proxy.url)

    async def _issue(self):
        issued = await self._kube.call("POST", f"{self._accounts}/turnout/token", {"spec": {}})
        write_private(self._file, issued["status"]["token"])

    async def rotate(self):
        old = self._file.read_text()
        await self._issue()
        self._proxy.revoked.add(f"Bearer {old}")
        self._proxy.break_watches(401)
