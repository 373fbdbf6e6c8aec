"""One request and its whole reply, on a connection from aiohttp's pool.

aiohttp connects, writes the head and parses the reply. Its ClientSession is left out: cookies,
redirects, tracing and a task for each body would add a quarter to the CPU of a pod's creation.
"""

import asyncio
from collections.abc import Callable, Mapping
from typing import NamedTuple

import aiohttp
from aiohttp.http import HttpProcessingError, StreamWriter
from multidict import CIMultiDict
from yarl import URL

CONNECT_TIMEOUT = 10.0

_CONNECTING = aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT)
_IDEMPOTENT = ("GET", "PUT", "DELETE")


class Request(NamedTuple):
    method: str
    path: str
    """With its query, and already escaped."""
    headers: Mapping[str, str]
    body: bytes = b""
    check: Callable[[], None] | None = None
    """Called just before the bytes leave, since the process may have been frozen while it
    connected. Nothing is sent if it raises.
    """


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @classmethod
    async def read(cls, response: aiohttp.ClientResponse) -> "Reply":
        return cls(response.status, response.headers, await response.read())


class Route:
    """The way to one server."""

    def __init__(self, session: aiohttp.ClientSession, server: str, proxy: URL | None) -> None:
        assert session.connector is not None
        self._connector = session.connector
        url = URL(server, encoded=True)
        # Never sent: it tells the connector where to go, and holds the headers of all requests.
        self._model = model = aiohttp.ClientRequest(
            "GET",
            url,
            headers=session.headers,
            loop=asyncio.get_running_loop(),
            proxy=proxy,
            proxy_headers=session.headers.copy(),
        )
        # Without a tunnel, a proxy is given the whole URL.
        prefix = str(model.url) if proxy and not model.is_ssl() else url.raw_path
        self._prefix = prefix.rstrip("/")

    async def exchange(self, request: Request, login: CIMultiDict[str]) -> Reply:
        try:
            return await self._attempt(request, login)
        except aiohttp.ClientConnectorError:
            raise
        except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
            # The server may have closed an idle connection just as it was taken.
            if request.method not in _IDEMPOTENT:
                raise
        return await self._attempt(request, login)

    async def _attempt(self, request: Request, login: CIMultiDict[str]) -> Reply:
        connection = await self._connector.connect(self._model, [], _CONNECTING)
        try:
            protocol = connection.protocol
            assert protocol is not None
            protocol.set_response_params(read_until_eof=True)
            headers = self._model.headers.copy()
            headers.update(request.headers)
            headers.update(login)
            if request.body:
                headers["Content-Length"] = str(len(request.body))
            writer = StreamWriter(protocol, self._model.loop)
            line = f"{request.method} {self._prefix}{request.path} HTTP/1.1"
            await writer.write_headers(line, headers)  # They leave with the body.
            if request.check is not None:
                request.check()
            await writer.write(request.body, drain=False)
            head, content = await protocol.read()
            while head.code < 200:
                head, content = await protocol.read()
            reply = Reply(head.code, head.headers, await content.read())
        except BaseException as error:
            connection.close()
            if isinstance(error, HttpProcessingError):
                raise aiohttp.ClientPayloadError(f"the answer is not HTTP: {error}") from error
            raise
        connection.release()
        return reply
