"""The Kubernetes API as bytes. `kubernetes.aio` supplies config, credentials and the connection pool."""

import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec
import yaml
from kubernetes.aio import config
from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from msgspec import Raw, Struct

from shared.errors import ApiError, SetupError
from shared.kinds import Kind

MERGE_PATCH = "application/merge-patch+json"
PAGE_SIZE = 500
WATCH_SECONDS = 300


class WatchEvent(Struct):
    type: str
    object: Raw


class _Status(Struct):
    code: int = 500
    message: str = ""


class _ListMeta(Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class Page(Struct):
    metadata: _ListMeta
    items: list[Raw] | None = None


_decode_event = msgspec.json.Decoder(WatchEvent).decode


class Cluster:
    """One API server. Use as `async with Cluster() as cluster`."""

    def __init__(self, kubeconfig: str | Path = "", context: str = "", agent: str = "turnout") -> None:
        self._kubeconfig = str(kubeconfig) or os.environ.get("KUBECONFIG", "")
        self._context = context
        self._agent = agent
        self.namespace = "default"

    async def __aenter__(self) -> Self:
        await self._load_credentials()
        self._session: aiohttp.ClientSession = self._transport._create_pool_manager()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def _load_credentials(self) -> None:
        settings = Configuration()
        # aiohttp would search the environment and ~/.netrc on a thread for every request. Once is enough.
        settings.client_session_kwargs = {"trust_env": False}
        settings.connection_pool_maxsize = 0
        path = self._kubeconfig or str(Path("~/.kube/config").expanduser())
        try:
            if not self._kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
                config.load_incluster_config(client_configuration=settings)
                self.namespace = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace").read_text()
            else:
                loader = await config.load_kube_config(path, self._context or None, settings, False)
                self.namespace = loader.current_context["context"].get("namespace", "default")
            self._transport = RESTClientObject(settings)
        except (config.ConfigException, OSError, yaml.YAMLError) as error:
            raise SetupError(f"Cannot use the kubeconfig {path} (set KUBECONFIG): {error}") from error
        server = urlsplit(settings.host)
        if not settings.proxy and not proxy_bypass(server.netloc):
            settings.proxy = getproxies().get(server.scheme)
        self._settings = settings
        self._loaded_at = time.monotonic()

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        body: bytes | None,
        params: Mapping[str, str] | None,
        content_type: str,
        timeout: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        headers = {"Content-Type": content_type, "User-Agent": self._agent, "Accept-Encoding": "identity"}
        if token := await self._settings.get_api_key_with_prefix("BearerToken"):
            headers["Authorization"] = token.strip()
        try:
            async with self._session.request(
                method,
                self._settings.host + path,
                data=body,
                params=params,
                headers=headers,
                timeout=timeout,
                ssl=self._transport.ssl_context,
                server_hostname=self._settings.tls_server_name,
                proxy=self._settings.proxy,
            ) as response:
                if response.status >= 300:
                    raise await self._refusal(response)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ApiError(0, f"no answer from the API server: {str(error) or 'timed out'}") from error

    async def _refusal(self, response: aiohttp.ClientResponse) -> ApiError:
        body = await response.read()
        try:
            message = msgspec.json.decode(body, type=_Status).message
        except msgspec.DecodeError:
            message = f"{response.status} {response.reason}"
        # Token files and exec plugins are read once, so a rotated token shows up as a 401.
        if response.status == 401 and time.monotonic() - self._loaded_at > 1:
            self._loaded_at = time.monotonic()
            try:
                await self._load_credentials()
            except SetupError as error:
                message = str(error)
        wait = response.headers.get("Retry-After", "")
        return ApiError(response.status, message, float(wait) if wait.isdigit() else 0)

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = "",
        timeout: float = 30,
    ) -> bytes:
        """Make one call and return the reply, or raise `ApiError`. A PATCH is a merge patch by default."""
        content_type = content_type or (MERGE_PATCH if method == "PATCH" else "application/json")
        data = None if body is None else msgspec.json.encode(body)
        async with self._open(
            method, path, data, params, content_type, aiohttp.ClientTimeout(timeout)
        ) as reply:
            return await reply.read()

    async def pages(self, kind: Kind, namespace: str = "", **params: str) -> AsyncIterator[Page]:
        """List a kind. Every page carries the version to watch from."""
        params = {"limit": str(PAGE_SIZE), "labelSelector": kind.selector, **params}
        while True:
            body = await self.request("GET", kind.path(namespace), params=params, timeout=60)
            page = msgspec.json.decode(body, type=Page)
            yield page
            if not page.metadata.next_page:
                return
            params["continue"] = page.metadata.next_page

    async def watch(
        self, kind: Kind, namespace: str = "", since: str = "", **params: str
    ) -> AsyncIterator[WatchEvent]:
        """Yield changes and bookmarks after version `since`, until the server ends the watch.

        With no version, every existing object arrives first. An expired version raises `ApiError` 410.
        """
        params = {
            "watch": "true",
            "resourceVersion": since,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(WATCH_SECONDS),
            "labelSelector": kind.selector,
            **params,
        }
        # Bookmarks come every minute, so a longer silence is a dead connection.
        timeout = aiohttp.ClientTimeout(WATCH_SECONDS + 30, sock_connect=10, sock_read=90)
        async with self._open(
            "GET", kind.path(namespace), None, params, "application/json", timeout
        ) as reply:
            async for line in reply.content:
                try:
                    event = _decode_event(line)
                except msgspec.DecodeError as error:
                    raise ApiError(0, "the watch was cut off in mid-event") from error
                if event.type == "ERROR":
                    status = msgspec.json.decode(event.object, type=_Status)
                    raise ApiError(status.code, status.message)
                yield event
