"""HTTP sessions that carry the credentials: ours, and the one that Kopf uses."""

import time
from collections.abc import Awaitable, Callable
from functools import cache, partial
from importlib.metadata import version
from typing import Protocol, TypeVar

import aiohttp
from multidict import CIMultiDict
from prometheus_client import Counter, Histogram
from yarl import URL

from trimtab.runtime.client.connectors import connector_through, http_proxy
from trimtab.runtime.client.credentials import Credentials
from trimtab.runtime.client.exchange import Reply, Request, Route
from trimtab.runtime.client.logins import impersonation
from trimtab.runtime.observe import metrics

USER_AGENT = f"trimtab/{version('trimtab')}"

R = TypeVar("R", Reply, aiohttp.ClientResponse)


class Login(Protocol):
    async def authorization(self) -> str | None: ...

    async def renew(self) -> None: ...


class Session:
    """With a `login`, the credentials only say where the server is and who vouches for it. The
    kubeconfig's `as` then does not apply: it said who may ask for that login's token.

    Handshakes are costly, so sessions of one identity share their connections.
    """

    def __init__(
        self,
        credentials: Credentials,
        *outer: aiohttp.ClientMiddlewareType,
        login: Login | None = None,
        connections_of: "Session | None" = None,
    ) -> None:
        self._identity = login or credentials
        self._server = URL(credentials.server)
        self._acting_as = [] if login else impersonation(credentials.kubeconfig.user)
        proxy = credentials.kubeconfig.proxy
        if connections_of is not None:
            connector = connections_of.http.connector
        elif login is not None:
            # The server would take a client certificate over a token.
            connector = connector_through(proxy, credentials.tls_without_certificate)
        else:
            connector = connector_through(proxy, credentials.tls)
        self.http: aiohttp.ClientSession = aiohttp.ClientSession(
            connector=connector,
            connector_owner=connections_of is None,
            middlewares=(*outer, self._authenticate),
            # Compression costs the server and us more than it saves on a cluster's network.
            headers={"User-Agent": USER_AGENT, "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=http_proxy(proxy),
        )
        """For Kopf, and for answers that are read as they come. Only it passes `outer`."""
        self._route = Route(self.http, credentials.server, http_proxy(proxy))

    async def exchange(self, request: Request) -> Reply:
        login = CIMultiDict(self._acting_as)
        send = partial(self._route.exchange, request, login)
        return await self._logged_in(request.method, login, send)

    async def aclose(self) -> None:
        await self.http.close()

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        url, server = request.url, self._server
        if (url.scheme, url.raw_host, url.port) != (server.scheme, server.raw_host, server.port):
            # Kopf follows redirects, and the credentials would go along.
            raise aiohttp.ClientConnectionError(f"not following a redirect to {url.origin()}")
        request.headers.extend(self._acting_as)
        return await self._logged_in(request.method, request.headers, partial(send, request))

    async def _logged_in(
        self, method: str, headers: CIMultiDict[str], send: Callable[[], Awaitable[R]]
    ) -> R:
        """Adds the login to the headers that `send` uses, and renews it once if it is refused."""
        response = await self._attempt(method, headers, send)
        if response.status != 401:
            return response
        if isinstance(response, aiohttp.ClientResponse):
            response.close()
        await self._identity.renew()
        return await self._attempt(method, headers, send)

    async def _attempt(
        self, method: str, headers: CIMultiDict[str], send: Callable[[], Awaitable[R]]
    ) -> R:
        if authorization := await self._identity.authorization():
            headers["Authorization"] = authorization
        began_at, code = time.monotonic(), "<error>"
        try:
            response = await send()
            code = str(response.status)
            return response
        finally:
            count, duration = _meters(code, method, self._server.host_port_subcomponent)
            count.inc()
            duration.observe(time.monotonic() - began_at)


@cache
def _meters(code: str, method: str, host: str | None) -> tuple[Counter, Histogram]:
    return metrics.REQUESTS.labels(code, method, host), metrics.REQUEST_TIME.labels(method, host)
