"""Keeps a store equal to the server: list, watch, and list again after any break."""

import asyncio
import contextlib
import random
import time
from collections import Counter
from collections.abc import AsyncGenerator
from typing import Generic, NoReturn

import aiohttp
import msgspec

from trimtab.model.objects import Object, T, decoder, version_number
from trimtab.runtime.client import ApiError, Client, network_errors
from trimtab.runtime.live import LiveReader, accept, report_malformed, scope_query
from trimtab.runtime.logs import log
from trimtab.runtime.store import Store

# The server ends each watch after this many seconds, so one that outlives its term is dead.
WATCH_TERM = (60, 90)
WATCH_GRACE = 10
_FIRST_DELAY = 0.1
_LONGEST_DELAY_IN_OUTAGE = 2.0
_LONGEST_DELAY = 15.0
_HEALTHY_AFTER = 10.0


class WatchEvent(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


decode_event = msgspec.json.Decoder(WatchEvent).decode


WATCH_ERRORS = (ApiError, msgspec.DecodeError, RecursionError)


def as_watch_error(error: Exception) -> ApiError:
    return error if isinstance(error, ApiError) else ApiError(502, f"not a watch event: {error}")


class Feed(Generic[T]):
    """What both feeds share: the list, the lines of a watch, and the handling of failure."""

    def __init__(self, store: Store[T], client: Client) -> None:
        self.store = store
        self.users: Counter[str] = Counter()
        self.error: ApiError | None = None
        """Why the last attempt failed, until a list succeeds."""
        self.tried = asyncio.Event()
        """Set once the first list has succeeded or failed."""
        self.heard_at = time.monotonic()
        self._client = client
        self._list_must_begin_after = 0.0
        self._watch: aiohttp.ClientResponse | None = None
        self._delay = 0.0
        self._reported = ""

    def refresh(self, since: float) -> None:
        """Marks the store unsynced until it holds a list that began after this moment."""
        if since > self.store.listed_at:
            self._list_must_begin_after = max(self._list_must_begin_after, since)
            self.store.synced.clear()
            if self._watch is not None:
                self._watch.close()

    async def fill(self) -> str:
        """Lists until it succeeds. Returns the version to watch from."""
        while True:
            if self.error is not None:
                await asyncio.sleep(self._delay * random.uniform(0.5, 1))
            began_at = time.monotonic()
            try:
                listing = await LiveReader(self._client).list(self.store.source)
            except ApiError as error:
                self.failed("list", error)
                continue
            finally:
                self.tried.set()
            self.error, self.heard_at = None, time.monotonic()
            if began_at >= self._list_must_begin_after:
                version = version_number(listing.version)
                self.store.replace(listing.objects, version, began_at, set(listing.malformed))
                return listing.version

    async def lines(
        self, response: aiohttp.ClientResponse, term: float
    ) -> AsyncGenerator[bytes, None]:
        """The events of one watch. It ends quietly only when the server ended it."""
        self._watch = response
        began_at = self.heard_at = time.monotonic()
        watchdog = asyncio.get_running_loop().call_later(term + WATCH_GRACE, response.close)
        content, rest = response.content, b""
        try:
            if not self.store.synced.is_set():
                response.close()
            with network_errors():
                while chunk := await content.readany():
                    self.heard_at = time.monotonic()
                    *complete, rest = (rest + chunk).split(b"\n")
                    for line in filter(None, complete):
                        yield line
            if rest or not self.store.synced.is_set():
                raise ApiError(0, "the watch was cut short")
        finally:
            self._watch = None
            watchdog.cancel()
            response.close()
            if time.monotonic() - began_at > _HEALTHY_AFTER:
                self._delay, self._reported = 0.0, ""
        await asyncio.sleep(max(0, began_at + _FIRST_DELAY - time.monotonic()))

    def failed(self, verb: str, error: ApiError) -> None:
        if verb == "watch" and self._list_must_begin_after > self.store.listed_at:
            return  # `refresh` closed it.
        self.store.synced.clear()
        self.error = error
        longest = _LONGEST_DELAY if error.code else _LONGEST_DELAY_IN_OUTAGE
        self._delay = min(max(2 * self._delay, _FIRST_DELAY), longest)
        users, kind = ", ".join(sorted(self.users)), self.store.source.kind
        message = f"controller {users} cannot {verb} {kind} and keeps trying: {error}"
        if error.code == 404 and kind.is_own:
            message += "; install the CRDs, with `trimtab install-crds`"
        routine = verb == "watch" and error.code in (0, 404, 410)
        if routine or message == self._reported:
            log.debug(message)
        else:
            self._reported = message
            log.warning(message)


class Reflector(Feed[T]):
    """The cache's own feed, for kinds that would cost too much on their way through Kopf."""

    async def run(self) -> NoReturn:
        while True:
            version = await self.fill()
            try:
                while True:
                    version = await self._follow(version)
            except WATCH_ERRORS as error:
                self.failed("watch", as_watch_error(error))

    async def _follow(self, version: str) -> str:
        source = self.store.source
        decode = decoder(source.projection)
        term = random.randint(*WATCH_TERM)
        query = scope_query(source) | {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(term),
        }
        path, headers = source.kind.path(source.namespace), {"Accept": accept(source)}
        response = await self._client.open("GET", path, query, headers, timeout=term + WATCH_GRACE)
        async with contextlib.aclosing(self.lines(response, term)) as lines:
            async for line in lines:
                event = decode_event(line)
                if event.type == "ERROR":
                    raise ApiError.from_status(0, event.object)
                if event.type == "BOOKMARK":
                    version = decoder(Object)(event.object).metadata.resource_version
                    continue
                try:
                    obj = decode(event.object)
                except msgspec.DecodeError as error:
                    report_malformed(source, event.object, error)
                    if event.type == "DELETED":
                        raise ApiError(410, "only a list can show what was deleted") from None
                    continue
                version = obj.metadata.resource_version
                self.store.apply(obj, event.type == "DELETED")
        return version
