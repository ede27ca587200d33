"""The Kubernetes API as bytes. `kubernetes.aio` supplies config and credentials."""

import os
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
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

from shared import nesting
from shared.errors import ApiError, SetupError
from shared.kinds import Kind

MERGE_PATCH = "application/merge-patch+json"
PAGE_SIZE = 500
# Many calls are refused at once when a token expires, and one reload serves them all.
RENEWAL_PAUSE = 1
WATCH_SECONDS = 300
# Each new connection costs a TLS handshake. Load balancers commonly drop an idle one after 60 s.
KEEP_OPEN_SECONDS = 50
# An object may take 3 MiB to send, and six times that to read back, where `<` is written `\u003c`.
LONGEST_EVENT = 64 * 1024 * 1024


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
_decode_page = msgspec.json.Decoder(Page).decode


def _event(line: bytes) -> WatchEvent:
    if not nesting.too_deep(line):
        return _decode_event(line)
    event = _decode_event(nesting.cut(line))
    return WatchEvent(event.type, nesting.unreadable_if_cut(event.object))


def _page(body: bytes) -> Page:
    # Item by item, since a page as a whole has too many braces to be cleared at a glance.
    with suppress(RecursionError):
        page = _decode_page(body)
        if not any(nesting.too_deep(bytes(item)) for item in page.items or ()):
            return page
    page = _decode_page(nesting.cut(body))
    return Page(page.metadata, [nesting.unreadable_if_cut(item) for item in page.items or ()])


class Cluster:
    """One API server. Use as `async with Cluster() as cluster`."""

    def __init__(self, kubeconfig: str | Path = "", context: str = "", agent: str = "turnout") -> None:
        self._kubeconfig = str(kubeconfig) or os.environ.get("KUBECONFIG", "")
        self._context = context
        self._agent = agent
        self.namespace = "default"

    async def __aenter__(self) -> Self:
        self._settings, self._transport = await self._load()
        # Without `trust_env`, which looks for a proxy on a thread at each request. `_load` looks once.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_OPEN_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=2**21,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def _load(self) -> tuple[Configuration, RESTClientObject]:
        self._loaded_at = time.monotonic()
        settings = Configuration()
        path = self._kubeconfig or str(Path("~/.kube/config").expanduser())
        try:
            if not self._kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
                config.load_incluster_config(client_configuration=settings)
                self.namespace = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace").read_text()
            elif not any(Path(each).exists() for each in path.split(os.pathsep)):
                raise SetupError(f"There is no kubeconfig at {path} (set KUBECONFIG).")
            else:
                loader = await config.load_kube_config(path, self._context or None, settings, False)
                self.namespace = loader.current_context["context"].get("namespace", "default")
                self._context = loader.current_context["name"]
            transport = RESTClientObject(settings)
        except (config.ConfigException, OSError) as error:
            raise SetupError(f"Cannot use the kubeconfig {path} (set KUBECONFIG): {error}") from error
        except (yaml.YAMLError, TypeError, AttributeError, LookupError, ValueError) as error:
            # Not with the error's text, which may quote the line that holds a token.
            raise SetupError(f"{path} is not a valid kubeconfig (set KUBECONFIG).") from error
        server = urlsplit(settings.host)
        if not settings.proxy and not proxy_bypass(server.netloc):
            settings.proxy = getproxies().get(server.scheme)
        return settings, transport

    async def _renew_credentials(self) -> None:
        settings, transport = await self._load()
        if settings.host != self._settings.host:
            raise SetupError("The credentials were refused, and the kubeconfig now names another cluster.")
        self._settings, self._transport = settings, transport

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
        except aiohttp.ClientConnectorError as error:
            raise ApiError(
                0, f"cannot reach the API server at {self._settings.host}: {error.os_error}"
            ) from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ApiError(0, f"no answer from the API server: {str(error) or 'timed out'}") from error
        except msgspec.DecodeError as error:
            raise ApiError(0, "the reply is not an API server's, or was cut off") from error

    def _get(
        self, path: str, params: Mapping[str, str], timeout: aiohttp.ClientTimeout
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        return self._open("GET", path, None, params, "application/json", timeout)

    async def _refusal(self, response: aiohttp.ClientResponse) -> ApiError:
        body = await response.read()
        try:
            message = msgspec.json.decode(body, type=_Status).message
        except msgspec.DecodeError:
            message = f"{response.status} {response.reason}"
        # Token files and exec plugins are read once, so a rotated token shows up as a 401.
        if response.status == 401 and time.monotonic() - self._loaded_at > RENEWAL_PAUSE:
            try:
                await self._renew_credentials()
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
            async with self._get(kind.path(namespace), params, aiohttp.ClientTimeout(60)) as reply:
                page = _page(await reply.read())
            yield page
            if not page.metadata.next_page:
                return
            params["continue"] = page.metadata.next_page

    async def watch(
        self,
        kind: Kind,
        namespace: str = "",
        since: str = "",
        opened: Callable[[], None] = lambda: None,
        **params: str,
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
        # Bookmarks are not guaranteed, so a dead connection shows only by outlasting its time.
        timeout = aiohttp.ClientTimeout(int(params["timeoutSeconds"]) + 15, sock_connect=10)
        async with self._get(kind.path(namespace), params, timeout) as reply:
            opened()
            while line := await reply.content.readuntil(max_size=LONGEST_EVENT):
                event = _event(line)
                if event.type == "ERROR":
                    status = msgspec.json.decode(event.object, type=_Status)
                    raise ApiError(status.code, status.message)
                yield event
