"""The two commands that a newcomer runs."""

import asyncio
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest
import yaml
from rich.console import Console

from infra.local import stage
from shared.cluster import Cluster
from shared.kinds import KNATIVE_SERVICE
from tests.e2e.kube import Kube
from tests.e2e.pipeline import COMMAND, clean_environment
from tests.waiting import until

ROOT = Path(__file__).parents[3]


def test_the_demo_runs_from_a_wheel_and_leaves_nothing_behind(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT], check=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    (scratch := tmp_path / "scratch").mkdir()
    env = clean_environment() | {"TMPDIR": str(scratch)}
    # Python looks in the working directory first, so this is the wheel's code and not the checkout's.
    ended = subprocess.run([*COMMAND, "demo"], cwd=tmp_path / "site", env=env, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert "no container runs" in ended.stdout and "update-status" in ended.stdout
    assert [line.split()[-1] for line in ended.stdout.splitlines() if line.startswith("canary")] == [
        "0%",
        "30%",
        "70%",
        "0%",
    ]
    assert list(scratch.iterdir()) == []


async def test_dev_serves_until_interrupted_and_the_demos_check_can_fail(tmp_path, monkeypatch):
    process = await asyncio.create_subprocess_exec(
        *COMMAND, "dev", "--dir", tmp_path, env=clean_environment()
    )
    try:
        await until((tmp_path / "env").exists)
        servers = psutil.Process(process.pid).children(recursive=True)
        async with Cluster(tmp_path / "kubeconfig") as cluster:
            kube = Kube(cluster, "default")
            await kube.create(yaml.safe_load((ROOT / "infra/examples/service.yaml").read_text()))
            await kube.wait_state(KNATIVE_SERVICE, "hello")

            monkeypatch.setattr(stage, "PATIENCE", 0)
            show = stage.Stage(cluster, Console(quiet=True))
            show.feature(KNATIVE_SERVICE, "hello")
            with pytest.raises(stage.Surprise, match=r"saw \{'hello-v1': 100\}"):
                await show.expect({"hello-v2": 100}, bool)
    finally:
        os.kill(process.pid, signal.SIGINT)
        code = await process.wait()
    assert code == 0 and len(servers) >= 4
    await until(lambda: [server for server in servers if alive(server)], [])


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
