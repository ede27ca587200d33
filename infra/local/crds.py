"""Reading CRDs from files, and installing them."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from shared.cluster import Cluster
from shared.errors import ApiError, SetupError
from shared.kinds import CRD


def read_crds(folder: str | Path) -> list[dict[str, Any]]:
    """Every CRD in the folder's YAML files. Other documents, and subfolders, are skipped."""
    crds = []
    for path in sorted(Path(folder).glob("*.y*ml")):
        try:
            documents = list(yaml.load_all(path.read_bytes(), yaml.CSafeLoader))
        except (OSError, yaml.YAMLError) as error:
            raise SetupError(f"Cannot read {path}: {error}") from error
        crds += [d for d in documents if isinstance(d, dict) and d.get("kind") == CRD.name]
    if not crds:
        raise SetupError(f"No CRDs were found in {folder}")
    return crds


async def install_crds(cluster: Cluster, crds: Sequence[dict[str, Any]]) -> None:
    """Create the CRDs, and return once each can be discovered, listed and written."""
    await asyncio.gather(*(_install(cluster, crd) for crd in crds))


async def _install(cluster: Cluster, crd: dict[str, Any]) -> None:
    name = crd["metadata"]["name"]
    try:
        await cluster.request("POST", CRD.path(), crd)
        await _wait_until_served(cluster, crd["spec"])
        await _backdate(cluster, name)
    except ApiError as error:
        raise SetupError(f"Cannot install the CRD {name}: {error}") from error


_patiently = retry(
    retry=retry_if_exception_type(ApiError), wait=wait_fixed(0.05), stop=stop_after_delay(30), reraise=True
)


@_patiently
async def _wait_until_served(cluster: Cluster, spec: dict[str, Any]) -> None:
    plural = spec["names"]["plural"]
    for version in (v["name"] for v in spec["versions"] if v["served"]):
        path = f"/apis/{spec['group']}/{version}"
        discovered = msgspec.json.decode(await cluster.request("GET", path))["resources"]
        if not any(resource["name"] == plural for resource in discovered):
            raise ApiError(404, f"{path} does not list {plural}")
        # Version 0 is answered from the watch cache, which refuses watches until it is warm.
        await cluster.request("GET", f"{path}/{plural}", params={"resourceVersion": "0"})


@_patiently
async def _backdate(cluster: Cluster, name: str) -> None:
    """For 5 s after a CRD is established, creates are held 2 s for other API servers. There are none."""
    crd = msgspec.json.decode(await cluster.request("GET", CRD.path(name=name)))
    conditions = [c | {"lastTransitionTime": "2020-01-01T00:00:00Z"} for c in crd["status"]["conditions"]]
    patch = {
        "metadata": {"resourceVersion": crd["metadata"]["resourceVersion"]},
        "status": {"conditions": conditions},
    }
    await cluster.request("PATCH", CRD.path(name=name, subresource="status"), patch)
