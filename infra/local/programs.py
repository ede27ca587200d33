"""The programs that the dev cluster runs: from PATH, or fetched once into the user's cache, without root."""

import asyncio
import fcntl
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import platformdirs
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TimeElapsedColumn

from shared.errors import SetupError


class Package(NamedTuple):
    name: str
    version: str = ""  # Debian's packages have none: each release carries one version.

    @property
    def folder(self) -> Path:
        return platformdirs.user_cache_path("turnout") / f"{self.name}-{self.version or 'debian'}"


KUBERNETES = "1.34.3"
PACKAGES = {
    "etcd": Package("etcd", "3.4.16"),
    "kube-apiserver": Package("kubernetes-server", KUBERNETES),
    "kube-controller-manager": Package("kubernetes-server", KUBERNETES),
    "kubectl": Package("kubernetes-client", KUBERNETES),
    "docker-compose": Package("docker-compose", "5.5.1"),
    "nats-server": Package("nats-server"),
}


class _FetchError(Exception):
    pass


def find(*names: str) -> dict[str, Path]:
    """Locate each program, fetching those that are missing. Blocks until it has them all."""
    on_path = {name: Path(path).absolute() for name in names if (path := shutil.which(name))}
    found = {name: on_path.get(name) or PACKAGES[name].folder / name for name in names}
    if missing := {PACKAGES[name] for name, path in found.items() if not path.exists()}:
        columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
        # Threads also give rattler an event loop of its own, whether or not the caller is in one.
        with Progress(*columns, console=Console(stderr=True)) as progress, ThreadPoolExecutor() as pool:
            list(pool.map(lambda package: _fetch(package, progress), sorted(missing)))
    return found


def _fetch(package: Package, progress: Progress) -> None:
    programs = [name for name, source in PACKAGES.items() if source == package]
    bar = progress.add_task(f"Fetching {package.name} {package.version}", total=None)
    try:
        package.folder.mkdir(parents=True, exist_ok=True)
        with (package.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not all((package.folder / name).exists() for name in programs):
                _install(package, programs, progress, bar)
    except (_FetchError, OSError) as error:
        wanted = f"{' and '.join(programs)} {package.version or '2.9.10'} or newer"
        raise SetupError(
            f"Cannot fetch {package.name}: {str(error).strip()}\nInstall {wanted} on PATH, then try again."
        ) from error
    progress.update(bar, total=1, completed=1)


def _install(package: Package, programs: list[str], progress: Progress, bar: TaskID) -> None:
    """A program gets its place by one rename, so an interrupted fetch leaves only scratch files."""
    scratch = package.folder / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        if package.version:
            unpacked = asyncio.run(_from_conda_forge(package, scratch, progress, bar))
        else:
            unpacked = _from_debian(package, scratch)
        for name in programs:
            (unpacked / name).replace(package.folder / name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


async def _from_conda_forge(package: Package, scratch: Path, progress: Progress, bar: TaskID) -> Path:
    # Imported here so that a start with a warm cache does not pay for it.
    import rattler
    from rattler.exceptions import GatewayError, InstallerError, SolverError
    from rattler.install import InstallerReporter

    class Reporter(InstallerReporter):
        def on_download_progress(self, _: int, done: int, total: int | None) -> None:
            progress.update(bar, completed=done, total=total)

    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"{package.name} =={package.version}"],
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        # These are self-contained Go programs, so the packages that they depend on are left out.
        await rattler.install(
            [record for record in records if record.name.normalized == package.name],
            scratch / "prefix",
            cache_dir=scratch / "packages",
            show_progress=False,
            reporter=Reporter(),  # type: ignore[abstract]  # The other callbacks default to doing nothing.
        )
    except (GatewayError, InstallerError, SolverError) as error:
        raise _FetchError(error) from error
    return scratch / "prefix" / "bin"


def _from_debian(package: Package, scratch: Path) -> Path:
    if not shutil.which("apt-get"):
        raise _FetchError("it comes from Debian's archive, and this machine has no apt-get")
    (scratch / "lists" / "partial").mkdir(parents=True)
    apt = ["apt-get", "-q", f"-oDir::State::Lists={scratch / 'lists'}", f"-oDir::Cache={scratch}"]
    # One broken source fails the update, though the package may be in another: the download decides.
    update = _run([*apt, "update"], scratch)
    if (download := _run([*apt, "download", package.name], scratch)).returncode:
        raise _FetchError(update.stderr + download.stderr)
    if (unpack := _run(["dpkg-deb", "-x", str(next(scratch.glob("*.deb"))), "root"], scratch)).returncode:
        raise _FetchError(unpack.stderr)
    return scratch / "root" / "usr" / "sbin"


def _run(command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
