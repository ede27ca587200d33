"""What infra/deploy ships, as the tests use it: rendered manifests, ServiceAccounts and NATS users."""

import asyncio
import os
import re
from pathlib import Path

import msgspec
import yaml

from infra.compose.passwords import USERS, new_password, server_environment
from infra.local import programs
from infra.local.servers import Nats
from infra.pipeline import PURE
from shared.message import FUNCTIONS, WATCHER

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "infra" / "deploy"
PARTS = (WATCHER, *FUNCTIONS)
_RBAC = ("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")


async def run(*command, env=None, stdin=""):
    """Returns what it printed, and what it warned of. It must succeed."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(*command, env=os.environ | (env or {}), **pipes)
    printed, warned = await process.communicate(stdin.encode())
    assert process.returncode == 0, warned.decode()
    return printed.decode(), warned.decode()


async def kubectl(local, *arguments, stdin=""):
    program = (await asyncio.to_thread(programs.find, "kubectl"))["kubectl"]
    return await run(program, *arguments, env=kubectl_environment(local), stdin=stdin)


def kubectl_environment(local):
    return {"KUBECONFIG": str(local.kubeconfig), "KUBECACHEDIR": str(local.directory / "kubectl")}


def overlay(folder, namespace, *components):
    """The overlay that docs/operating.md has users write."""
    folder.mkdir(parents=True, exist_ok=True)
    kustomization = {
        "namespace": namespace,
        "resources": [os.path.relpath(DEPLOY, folder)],
        "components": [os.path.relpath(DEPLOY / "components" / name, folder) for name in components],
        "images": [{"name": "registry.invalid/turnout", "newName": "example.com/turnout", "newTag": "1"}],
    }
    (folder / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    return folder


async def render(local, folder):
    printed, _ = await kubectl(local, "kustomize", folder)
    return list(yaml.load_all(printed, yaml.CSafeLoader))


async def token_for(cluster, namespace, account):
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
    reply = await cluster.request("POST", path, {"spec": {"expirationSeconds": 86400}})
    return msgspec.json.decode(reply)["status"]["token"]


async def install_roles(local, cluster, folder, namespace, *components):
    """Apply the shipped accounts and roles, and return a kubeconfig for each part that has a token."""
    rbac = [o for o in await render(local, overlay(folder, namespace, *components)) if o["kind"] in _RBAC]
    await kubectl(local, "apply", "--filename=-", stdin=yaml.safe_dump_all(rbac))
    return {
        part: local.kubeconfig_for(await token_for(cluster, namespace, f"turnout-{part}"), folder / part)
        for part in PARTS
        if part not in PURE
    }


class ShippedNats(Nats):
    """A server with the shipped configuration."""

    def __init__(self, directory, config=DEPLOY / "nats.conf"):
        self.passwords = {user: new_password() for user in USERS}
        super().__init__(directory, config, server_environment(self.passwords))

    def login(self, user):
        return {"TURNOUT_NATS_USER": user, "TURNOUT_NATS_PASSWORD": self.passwords[user]}

    def violations(self):
        return re.findall(r".*(?:Violation|authentication error).*", self.process.log.read_text())
