import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from infra.local import programs
from shared.errors import SetupError


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_a_program_on_path_is_not_fetched(bare_machine, tmp_path):
    (tmp_path / "etcd").touch(mode=0o755)
    assert programs.find("etcd") == {"etcd": tmp_path / "etcd"}
    assert not (tmp_path / "cache").exists()


def test_two_fetches_at_once_recover_from_an_interrupted_one(bare_machine, tmp_path):
    folder = programs.PACKAGES["docker-compose"].folder
    (folder / "scratch" / "prefix" / "bin").mkdir(parents=True)
    (folder / "scratch" / "prefix" / "bin" / "docker-compose").write_text("half a download")
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(programs.find, ["docker-compose"] * 2)
    assert first == second
    assert b"Docker Compose" in subprocess.check_output([first["docker-compose"], "version"])
    assert list((tmp_path / "cache" / "turnout").iterdir()) == [folder]
    shutil.rmtree(folder)


def test_without_apt_it_says_what_to_install(bare_machine):
    with pytest.raises(SetupError, match="Install nats-server"):
        programs.find("nats-server")


def test_a_package_that_conda_forge_lacks_says_what_to_install(bare_machine, monkeypatch):
    monkeypatch.setitem(programs.PACKAGES, "etcd", programs.Package("etcd", "0.0.1"))
    with pytest.raises(SetupError, match="Install etcd"):
        programs.find("etcd")
