import asyncio
import os
import ssl
import subprocess
import sys
from contextlib import aclosing, suppress

import aiohttp
import msgspec
import psutil
import pytest

from infra.local import programs
from infra.local.servers import LocalCluster
from shared.cluster import Cluster
from shared.errors import ApiError, SetupError
from shared.kinds import NAMESPACE, POD, VIRTUAL_SERVICE, Kind
from tests.infra.local.support import eventually

ACCOUNT = Kind("accounts", "v1", "ServiceAccount", "serviceaccounts")


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def servers_in(directory):
    found = []
    for process in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            found += [process] if str(directory) in " ".join(process.cmdline()) else []
    return found


async def test_kubectl_works_with_the_private_kubeconfig(dev_cluster, api):
    assert dev_cluster.kubeconfig.stat().st_mode & 0o777 == 0o600
    await api.create(VIRTUAL_SERVICE, "web", spec={"anything": "is kept"})
    command = [programs.find("kubectl")["kubectl"], "get", "vs", "web", "-n", api.namespace, "-o", "json"]
    output = subprocess.check_output(command, env=os.environ | dev_cluster.env)
    assert msgspec.json.decode(output)["spec"] == {"anything": "is kept"}


async def test_a_watch_with_no_version_starts_with_what_exists(api):
    await api.create(VIRTUAL_SERVICE, "web")
    async with aclosing(api.cluster.watch(VIRTUAL_SERVICE, api.namespace)) as events:
        assert (await anext(events)).type == "ADDED"


async def test_deleting_a_custom_resource_collects_what_it_owns(api):
    owner = await api.create(VIRTUAL_SERVICE, "web")
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": "web"}
    await api.create_deployment(
        2, metadata={"ownerReferences": [reference | {"uid": owner["metadata"]["uid"]}]}
    )
    await api.ready_pods(2, 2)
    await api.call("DELETE", VIRTUAL_SERVICE, "web")
    await api.ready_pods(0, 0)


async def test_the_controllers_start_afresh_with_the_api_server(dev_cluster, api):
    before = psutil.Process(dev_cluster.controller_manager.pid)
    await dev_cluster.restart_api_server()
    assert not alive(before)
    await api.create_deployment(2)
    await api.ready_pods(2, 2)


async def test_an_account_token_is_known_and_has_no_rights(dev_cluster, api, tmp_path):
    await api.create(ACCOUNT, "worker")
    token = (await api.call("POST", ACCOUNT, "worker", {"spec": {}}, "token"))["status"]["token"]
    (tmp_path / "token").write_text(token)
    for given, status in ((token, 403), (tmp_path / "token", 403), ("wrong", 401), ("", 401)):
        async with Cluster(dev_cluster.kubeconfig_for(given, tmp_path / "kubeconfig")) as cluster:
            with pytest.raises(ApiError) as refusal:
                await cluster.request("GET", POD.path())
        assert refusal.value.status == status


async def test_servers_listen_on_loopback_and_etcd_needs_a_certificate(dev_cluster):
    addresses = [
        (server.name(), connection.laddr)
        for server in servers_in(dev_cluster.directory)
        for connection in server.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert sorted(name for name, _ in addresses) == ["etcd", "etcd", "kube-apiserver", "nats-server"]
    assert {address.ip for _, address in addresses} == {"127.0.0.1"}
    trusting = ssl.create_default_context(cafile=dev_cluster.ca_file)
    async with aiohttp.ClientSession() as session:
        for port in (address.port for name, address in addresses if name == "etcd"):
            with pytest.raises(aiohttp.ClientError):
                await session.get(f"https://127.0.0.1:{port}/version", ssl=trusting)


async def test_the_audit_log_holds_writes_and_no_reads(dev_cluster, api):
    await api.call("GET", POD)
    await api.create(VIRTUAL_SERVICE, "web")

    async def recorded():
        writes = dev_cluster.writes("turnout")
        return [(w.verb, w.response_status.code) for w in writes if w.object_ref.namespace == api.namespace]

    assert await eventually(recorded) == [("create", 201)]


async def test_a_directory_in_use_is_refused_and_left_alone(dev_cluster):
    with pytest.raises(SetupError, match="Another dev cluster"):
        await LocalCluster(dev_cluster.directory).__aenter__()
    assert dev_cluster.kubeconfig.exists()


async def test_a_server_that_fails_is_reported_and_the_rest_stop(tmp_path, monkeypatch):
    (tmp_path / "etcd").write_text("#!/bin/sh\necho disk on fire; exit 3\n")
    (tmp_path / "etcd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(SetupError, match=r"(?s)etcd exited with status 3.*disk on fire"):
        await LocalCluster(tmp_path).__aenter__()
    assert servers_in(tmp_path) == []


HOST = """
import asyncio, sys
from infra.local.servers import LocalCluster

async def main():
    async with LocalCluster(sys.argv[1], controllers=False):
        print("ready", flush=True)
        await asyncio.Event().wait()

asyncio.run(main())
"""


async def test_servers_die_with_a_killed_parent_and_the_directory_is_reusable(tmp_path):
    with subprocess.Popen([sys.executable, "-c", HOST, tmp_path], stdout=subprocess.PIPE) as host:
        try:
            assert await asyncio.to_thread(host.stdout.readline) == b"ready\n"
            orphans = psutil.Process(host.pid).children(recursive=True)
            async with Cluster(tmp_path / "kubeconfig") as cluster:
                await cluster.request("POST", NAMESPACE.path(), {"metadata": {"name": "first-run"}})
        finally:
            host.kill()
    assert len(orphans) >= 3

    async def all_dead():
        return not any(map(alive, orphans))

    await eventually(all_dead)
    async with LocalCluster(tmp_path, controllers=False) as local, Cluster(local.kubeconfig) as cluster:
        assert b"first-run" not in await cluster.request("GET", NAMESPACE.path())
        servers = servers_in(tmp_path)
    assert [alive(server) for server in servers] == [False] * 3
