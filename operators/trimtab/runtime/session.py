"""HTTP sessions that carry the credentials: ours, and the one that Kopf uses."""

import ipaddress
import time
import urllib.request
from importlib.metadata import version
from typing import Protocol

import aiohttp
from yarl import URL

from trimtab.runtime import metrics
from trimtab.runtime.credentials import Credentials

USER_AGENT = f"trimtab/{version('trimtab')}"


class Login(Protocol):
    async def authorization(self) -> str | None: ...

    async def renew(self) -> None: ...


def open_session(
    credentials: Credentials,
    *outer: aiohttp.ClientMiddlewareType,
    login: Login | None = None,
    connections_of: aiohttp.ClientSession | None = None,
) -> aiohttp.ClientSession:
    """With a `login`, the credentials only say where the server is and who vouches for it.

    A handshake costs as much as ten requests, so sessions of one identity share their connections.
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
        # A connection keeps the certificate that it was opened with, so it is not used again.
        response.close()
        await identity.renew()
        return await attempt()

    # The server would take a client certificate over a token.
    tls = credentials.tls_without_certificate if login else credentials.tls
    shared = connections_of.connector if connections_of else None
    return aiohttp.ClientSession(
        connector=shared or aiohttp.TCPConnector(limit=0, ssl=tls),
        connector_owner=shared is None,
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
        host = request.url.host_port_subcomponent
        metrics.REQUESTS.labels(code, request.method, host).inc()
        metrics.REQUEST_TIME.labels(request.method, host).observe(time.monotonic() - began_at)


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
