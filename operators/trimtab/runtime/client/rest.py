"""Requests to the API server: the rate limit, 429, and errors as one type."""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlencode

import aiohttp
import msgspec
from yarl import URL

from trimtab.model.kinds import ACCESS_REVIEW, ACCESS_REVIEW_OF_SELF, TOKEN_REVIEW
from trimtab.model.objects import Json
from trimtab.model.times import with_writable_times
from trimtab.runtime.client.exchange import CONNECT_TIMEOUT, Reply, Request
from trimtab.runtime.client.fence import WriteFence
from trimtab.runtime.client.session import Session
from trimtab.runtime.observe.logs import log

V = TypeVar("V")

AS_WHOLE = "application/json"
_AS_PART = "application/json;as={};g=meta.k8s.io;v=v1,application/json"
AS_METADATA = _AS_PART.format("PartialObjectMetadata")
AS_METADATA_LIST = _AS_PART.format("PartialObjectMetadataList")

_REQUEST_TIMEOUT = 70.0  # The server's own limit is 60 s: its verdict is worth waiting for.
_MOST_ATTEMPTS = 10
_LONGEST_RETRY_AFTER = 60.0
_FIRST_DELAY, _LONGEST_DELAY = 0.25, 10.0
_QUESTIONS = {kind.path() for kind in (ACCESS_REVIEW, ACCESS_REVIEW_OF_SELF, TOKEN_REVIEW)}


class ApiError(Exception):
    """A refusal by the server, or, with code 0, no answer at all."""

    def __init__(self, code: int, message: str, reason: str = "", details: Json | None = None):
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.details = details or {}
        asked = self.details.get("retryAfterSeconds")
        self.retry_after = min(asked, _LONGEST_RETRY_AFTER) if isinstance(asked, int) else 0.0

    @classmethod
    def from_reply(cls, reply: Reply) -> "ApiError":
        error = cls.from_status(reply.status, reply.body)
        error.retry_after = _retry_delay("GET", reply) or 0.0
        return error

    @classmethod
    def from_status(cls, code: int, body: bytes | msgspec.Raw) -> "ApiError":
        try:
            status = msgspec.json.decode(body, type=_Status)
        except msgspec.DecodeError:
            text = bytes(body)[:200].decode(errors="replace").strip()
            return cls(code, f"the server answered {code}: {text}")
        message = status.message or f"the server answered {code}"
        return cls(code or status.code, message, status.reason, status.details)

    @property
    def may_have_applied(self) -> bool:
        return self.code in (0, 408) or self.code >= 500

    @property
    def is_passing(self) -> bool:
        """The same request may well succeed in a moment."""
        return self.may_have_applied or self.code == 429

    @property
    def is_conflict(self) -> bool:
        """An admission webhook may refuse with any code, 409 among them."""
        return self.code == 409 and self.reason in ("Conflict", "AlreadyExists")

    @property
    def namespace_terminating(self) -> bool:
        causes = self.details.get("causes") or ()
        return any(cause.get("reason") == "NamespaceTerminating" for cause in causes)

    def says_absent(self, name: str) -> bool:
        """A 404 about this object. One for a kind that is not served names no object."""
        return self.code == 404 and self.details.get("name") == name


class _Status(msgspec.Struct):
    code: int = 500
    message: str = ""
    reason: str = ""
    details: Json | None = None


class network_errors(contextlib.AbstractContextManager[None]):
    """Turns them into ApiErrors. A generator would cost more, twice for each request."""

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, TimeoutError):
            raise ApiError(0, "the server did not answer in time") from error
        if isinstance(error, (aiohttp.ClientError, OSError)):
            raise ApiError(0, str(error) or type(error).__name__) from error


async def patiently(request: Callable[[], Awaitable[V]], what: str) -> V:
    """Repeats it until the server gives an answer that will stand."""
    delay = _FIRST_DELAY
    while True:
        try:
            return await request()
        except ApiError as error:
            if not error.is_passing:
                raise
            log.warning("cannot %s, and keeps trying: %s", what, error)
        await asyncio.sleep(delay)
        delay = min(2 * delay, _LONGEST_DELAY)


class RateLimit:
    """A token bucket that serves callers in their order of arrival."""

    def __init__(self, per_second: float = math.inf, burst: int = 1) -> None:
        self._interval = 1 / per_second
        self._allowance = burst * self._interval
        self._spent_until = 0.0

    async def wait(self) -> None:
        now = time.monotonic()
        self._spent_until = max(self._spent_until, now) + self._interval
        if (delay := self._spent_until - self._allowance - now) > 0:
            await asyncio.sleep(delay)


@dataclass(frozen=True)
class Permit:
    """What a controller's write must pass."""

    fence: WriteFence
    check: Callable[[], None]
    """Raises FenceClosed."""


@dataclass(frozen=True)
class Client:
    session: Session
    server: str
    limit: RateLimit
    permit: Permit | None = None
    read_only: bool = False
    """Refuses to send whatever could change the cluster."""

    def under(self, permit: Permit | None) -> "Client":
        return Client(self.session, self.server, self.limit, permit, self.read_only)

    async def read(
        self, path: str, query: Mapping[str, str] | None = None, accept: str = AS_WHOLE
    ) -> bytes:
        return await self._exchange(Request("GET", _with_query(path, query), {"Accept": accept}))

    async def write(
        self,
        method: str,
        path: str,
        body: Any,
        content_type: str = "application/json",
        accept: str = AS_WHOLE,
    ) -> bytes:
        if self.read_only and not _is_trial(method, path):
            raise ApiError(403, f"a dry run does not send {method} {path}", "Forbidden")
        headers, data = {"Accept": accept, "Content-Type": content_type}, msgspec.json.encode(body)
        request = Request(method, path, headers, data, self.permit.check if self.permit else None)
        try:
            return await self._exchange(request)
        except ApiError as error:
            unreadable = error.code == 400 and "parsing time" in str(error)
            if not unreadable or (respelt := with_writable_times(data)) == data:
                raise
        return await self._exchange(request._replace(body=respelt))

    async def open(
        self,
        path: str,
        query: Mapping[str, str] | None = None,
        accept: str = AS_WHOLE,
        timeout: float = _REQUEST_TIMEOUT,
        attempts: int = _MOST_ATTEMPTS,
    ) -> aiohttp.ClientResponse:
        """A successful response to a GET, with its body still to be read."""
        url = URL(self.server + _with_query(path, query), encoded=True)
        timeouts = aiohttp.ClientTimeout(timeout, sock_connect=CONNECT_TIMEOUT)
        while True:
            await self.limit.wait()
            with network_errors():
                response = await self.session.http.get(
                    url, headers={"Accept": accept}, timeout=timeouts, allow_redirects=False
                )
                if response.status < 300:
                    return response
                async with response:
                    refusal = await Reply.read(response)
            await _wait_to_repeat("GET", refusal, attempts := attempts - 1)

    async def _exchange(self, request: Request) -> bytes:
        attempts = _MOST_ATTEMPTS
        while True:
            await self.limit.wait()
            with self._writing(request), network_errors():
                async with asyncio.timeout(_REQUEST_TIMEOUT):
                    reply = await self.session.exchange(request)
            if reply.status < 300:
                return reply.body
            await _wait_to_repeat(request.method, reply, attempts := attempts - 1)

    def _writing(self, request: Request) -> contextlib.AbstractContextManager[None]:
        if self.permit is None or request.check is None:
            return contextlib.nullcontext()
        request.check()
        return self.permit.fence.writing()


def _with_query(path: str, query: Mapping[str, str] | None) -> str:
    return f"{path}?{urlencode(query)}" if query else path


def _is_trial(method: str, path: str) -> bool:
    # Not for a DELETE: there the server takes its options from the body.
    dry_run = URL(path, encoded=True).query.getall("dryRun", [])
    return method == "POST" and (path in _QUESTIONS or dry_run == ["All"])


async def _wait_to_repeat(method: str, refusal: Reply, attempts_left: int) -> None:
    """Raises the refusal, unless the server asks for the request again."""
    delay = _retry_delay(method, refusal)
    if delay is None or not attempts_left:
        raise ApiError.from_reply(refusal)
    await asyncio.sleep(delay)


def _retry_delay(method: str, reply: Reply) -> float | None:
    asked = reply.headers.get("Retry-After", "").strip()
    # After a 5xx a write may have been applied. Its caller decides what is safe then.
    if reply.status == 429 or (asked and reply.status >= 500 and method == "GET"):
        return min(float(asked), _LONGEST_RETRY_AFTER) if asked.isdecimal() else 1.0
    return None
