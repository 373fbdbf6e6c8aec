"""Keeps an indexer equal to the server: list, watch, resume the watch, and list only if need be."""

import asyncio
import contextlib
import random
import time
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import partial
from typing import Any, Generic, NoReturn, Protocol

import aiohttp
import msgspec

from trimtab.model.objects import Object, T, decoder, version_number
from trimtab.model.odd_json import tolerant
from trimtab.model.sharing import share_parts
from trimtab.runtime.cache.indexer import Indexer
from trimtab.runtime.client.live import LiveReader, accept, report_malformed, scope_query
from trimtab.runtime.client.rest import ApiError, Client, network_errors
from trimtab.runtime.observe.logs import log

# The server ends each watch after this many seconds, so one that outlives its term is dead.
WATCH_TERM = (60, 90)
WATCH_GRACE = 10
_FIRST_DELAY = 0.1
_LONGEST_DELAY_IN_OUTAGE = 2.0
_LONGEST_DELAY = 15.0
_HEALTHY_AFTER = 10.0
# A watch that is cut sooner than this counts as one that could not be opened.
_ESTABLISHED_AFTER = 1.0
# One connection may fail by bad luck, as when a proxy has just closed it for being idle.
_AWAY_AFTER_MISSES = 2
_BEHIND_AFTER = 2.0


class WatchEvent(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


decode_event = tolerant(msgspec.json.Decoder(WatchEvent).decode)


WATCH_ERRORS = (ApiError, msgspec.DecodeError)


def as_watch_error(error: Exception) -> ApiError:
    return error if isinstance(error, ApiError) else ApiError(502, f"not a watch event: {error}")


class RewindDetector(Protocol):
    def suspect(self) -> None: ...

    def compare(self, informer: "Informer[Any]", version: str, asked_at: float) -> None: ...


class Informer(Generic[T]):
    """What both informers share: the list, the lines of a watch, and the handling of failure."""

    def __init__(self, indexer: Indexer[T], client: Client, rewinds: RewindDetector) -> None:
        self.indexer = indexer
        self.users: Counter[str] = Counter()
        self.version = ""
        """How far the list and the watches since have come."""
        self.error: ApiError | None = None
        """Why the indexer is not synced, until a list or a watch succeeds."""
        self.tried = asyncio.Event()
        """Set once the first list has succeeded or failed."""
        self.heard_at = time.monotonic()
        self._client = client
        self._rewinds = rewinds
        self._list_must_begin_after = 0.0
        self._watch: aiohttp.ClientResponse | None = None
        self._was_cut = False
        self._misses = 0
        self._delay = 0.0
        self._reported = ""

    def refresh(self, since: float) -> None:
        """Marks the indexer unsynced until it holds a list that began after this moment."""
        if since > self.indexer.listed_at:
            self._list_must_begin_after = max(self._list_must_begin_after, since)
            self.indexer.synced.clear()
            if self._watch is not None:
                self._watch.close()

    @property
    def is_forbidden(self) -> bool:
        return self.error is not None and self.error.code == 403

    @property
    def _needs_list(self) -> bool:
        return self._list_must_begin_after > self.indexer.listed_at

    async def catch_up(self) -> None:
        """Waits out the last failure, and lists if need be, until that succeeds."""
        while True:
            if self.error is not None:
                backed_off = self._delay * random.uniform(0.5, 1)
                await asyncio.sleep(max(backed_off, self.error.retry_after))
            if not self._needs_list:
                return
            began_at = time.monotonic()
            try:
                live, indexer = LiveReader(self._client), self.indexer
                listing = await live.list(indexer.source, on_page=indexer.prepare)
            except ApiError as error:
                self.failed("list", error)
                self.tried.set()
                continue
            self.error, self.heard_at = None, time.monotonic()
            self._rewinds.compare(self, listing.version, began_at)
            if began_at >= self._list_must_begin_after:
                await indexer.introduce(listing.objects)
            self.tried.set()
            # Again, since a refresh may have been asked for meanwhile.
            if began_at >= self._list_must_begin_after:
                self.version, self._was_cut, self._misses = listing.version, False, 0
                version = version_number(listing.version)
                self.indexer.replace(listing.objects, version, began_at, listing.unreadable)
                return

    async def connect(
        self, watch_from: Callable[[str], Awaitable[aiohttp.ClientResponse]]
    ) -> aiohttp.ClientResponse:
        """A watch that goes on where the last one, or a new list, has ended."""
        while True:
            await self.catch_up()
            behind = asyncio.get_running_loop().call_later(_BEHIND_AFTER, self.indexer.synced.clear)
            try:
                response = await watch_from(self.version)
            except ApiError as error:
                self._misses += 1
                self.failed("watch", error)
                continue
            finally:
                behind.cancel()
            if self._needs_list:
                response.close()
                continue
            self.error = None
            self.indexer.resume()
            if self._was_cut:
                self._was_cut = False
                self._rewinds.suspect()
            return response

    async def lines(
        self, response: aiohttp.ClientResponse, term: float
    ) -> AsyncGenerator[bytes, None]:
        """The events of one watch. It ends quietly only when the server ended it."""
        self._watch = response
        began_at = self.heard_at = time.monotonic()
        # Nobody knows what became of the server while a watch was dead.
        watchdog = asyncio.get_running_loop().call_later(
            term + WATCH_GRACE, lambda: self.refresh(since=time.monotonic())
        )
        content, rest = response.content, b""
        try:
            if self._needs_list:
                return
            with network_errors():
                while chunk := await content.readany():
                    self.heard_at = time.monotonic()
                    *complete, rest = (rest + chunk).split(b"\n")
                    for line in filter(None, complete):
                        yield line
            if rest:
                raise ApiError(0, "the watch was cut short")
        finally:
            self._watch = None
            watchdog.cancel()
            response.close()
            lasted = time.monotonic() - began_at
            self._misses = self._misses + 1 if lasted < _ESTABLISHED_AFTER else 0
            if lasted > _HEALTHY_AFTER:
                self._delay, self._reported = 0.0, ""
        # A proxy may end a watch politely too.
        self._was_cut |= lasted < term - 1
        await asyncio.sleep(max(0, began_at + _FIRST_DELAY - time.monotonic()))

    def failed(self, verb: str, error: ApiError) -> None:
        if verb == "watch" and self._needs_list:
            return  # `refresh` closed it.
        self._was_cut = True
        if verb == "watch" and error.code == 0 and self._misses < _AWAY_AFTER_MISSES:
            return
        self.indexer.synced.clear()
        if error.code != 429:
            self.refresh(since=time.monotonic())
        self.error = error
        longest = _LONGEST_DELAY if error.code else _LONGEST_DELAY_IN_OUTAGE
        self._delay = min(max(2 * self._delay, _FIRST_DELAY), longest)
        users, kind = ", ".join(sorted(self.users)), self.indexer.source.kind
        message = f"controller {users} cannot {verb} {kind} and keeps trying: {error}"
        if error.code == 404 and kind.is_own:
            message += "; install the CRDs, with `trimtab install-crds`"
        routine = verb == "watch" and error.code in (0, 404, 410)
        if routine or message == self._reported:
            log.debug(message)
        else:
            self._reported = message
            log.warning(message)


class Reflector(Informer[T]):
    """The cache's own informer, for kinds that would cost too much on their way through Kopf."""

    _last: T | None = None

    async def run(self) -> NoReturn:
        while True:
            term = random.randint(*WATCH_TERM)
            response = await self.connect(partial(self._watch_from, term))
            try:
                async with contextlib.aclosing(self.lines(response, term)) as lines:
                    async for line in lines:
                        self._take(decode_event(line))
            except WATCH_ERRORS as error:
                self.failed("watch", as_watch_error(error))

    async def _watch_from(self, term: int, version: str) -> aiohttp.ClientResponse:
        source = self.indexer.source
        query = scope_query(source) | {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(term),
        }
        path = source.kind.path(source.namespace)
        return await self._client.open(
            path, query, accept(source), timeout=term + 2 * WATCH_GRACE, attempts=1
        )

    def _take(self, event: WatchEvent) -> None:
        if event.type == "ERROR":
            raise ApiError.from_status(0, event.object)
        if event.type == "BOOKMARK":
            obj = decoder(Object)(event.object)
        else:
            source, deleted = self.indexer.source, event.type == "DELETED"
            try:
                obj = whole = decoder(source.projection)(event.object)
            except msgspec.DecodeError as error:
                obj = report_malformed(source, event.object, error)
                self.indexer.apply_unreadable(obj, deleted)
            else:
                if not deleted:
                    share_parts(whole, self.indexer.get(whole.key) or self._last)
                    self._last = whole
                self.indexer.apply(whole, deleted)
        self.version = obj.metadata.resource_version
