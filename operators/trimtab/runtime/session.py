"""HTTP sessions that carry the credentials: ours, and the one that Kopf uses."""

import ipaddress
import time
import urllib.request
from functools import cache
from importlib.metadata import version
from typing import Protocol
from weakref import WeakKeyDictionary

import aiohttp
from aiohttp.connector import Connection
from aiohttp.tracing import Trace
from prometheus_client import Counter, Histogram
from yarl import URL

from trimtab.runtime import metrics
from trimtab.runtime.credentials import Credentials

USER_AGENT = f"trimtab/{version('trimtab')}"


class Login(Protocol):
    async def authorization(self) -> str | None: ...

    async def renew(self) -> None: ...


class _Connector(aiohttp.TCPConnector):
    """A connection keeps the certificate that it was opened with, so it goes when that changes."""

    def __init__(self, credentials: Credentials) -> None:
        super().__init__(limit=0, ssl=credentials.tls)
        self._credentials = credentials
        self._opened_with = WeakKeyDictionary[object, bytes]()

    async def connect(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        while True:
            current = self._credentials.certificate
            connection = await super().connect(req, traces, timeout)
            if self._opened_with.setdefault(connection.protocol, current) == current:
                return connection
            connection.close()


def open_session(
    credentials: Credentials,
    *outer: aiohttp.ClientMiddlewareType,
    login: Login | None = None,
    connections_of: aiohttp.ClientSession | None = None,
) -> aiohttp.ClientSession:
    """With a `login`, the credentials only say where the server is and who vouches for it.

    Handshakes are costly, so sessions of one identity share their connections.
    """
    identity = login or credentials

    async def authenticate(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.server_hostname = credentials.server_name

        async def attempt() -> aiohttp.ClientResponse:
            if authorization := await identity.authorization():
                request.headers["Authorization"] = authorization
            return await _measured(request, send)

        response = await attempt()
        if response.status != 401:
            return response
        response.close()
        await identity.renew()
        return await attempt()

    if connections_of is not None:
        connector = connections_of.connector
    elif login is not None:
        # The server would take a client certificate over a token.
        connector = aiohttp.TCPConnector(limit=0, ssl=credentials.tls_without_certificate)
    else:
        connector = _Connector(credentials)
    return aiohttp.ClientSession(
        connector=connector,
        connector_owner=connections_of is None,
        middlewares=(*outer, authenticate),
        # Compression costs the server and us more than it saves on a cluster's network.
        headers={"User-Agent": USER_AGENT, "Accept-Encoding": "identity"},
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=credentials.proxy or _proxy_from_environment(URL(credentials.server)),
    )


async def _measured(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    began_at, code = time.monotonic(), "<error>"
    try:
        response = await send(request)
        code = str(response.status)
        return response
    finally:
        count, duration = _meters(code, request.method, request.url.host_port_subcomponent)
        count.inc()
        duration.observe(time.monotonic() - began_at)


@cache
def _meters(code: str, method: str, host: str | None) -> tuple[Counter, Histogram]:
    return metrics.REQUESTS.labels(code, method, host), metrics.REQUEST_TIME.labels(method, host)


def _proxy_from_environment(server: URL) -> str | None:
    """As kubectl: loopback is never proxied, and NO_PROXY may hold address ranges."""
    host = server.host or ""
    proxies = urllib.request.getproxies_environment()
    exempt = ["127.0.0.0/8", "::1", *proxies.get("no", "").split(",")]
    if host == "localhost" or any(_in_range(host, term.strip()) for term in exempt):
        return None
    if urllib.request.proxy_bypass(f"{host}:{server.port}"):
        return None
    return proxies.get(server.scheme)


def _in_range(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False
