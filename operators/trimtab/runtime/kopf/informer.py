"""The informer that runs through Kopf: its watcher, then a controller's `on.event` handler.

Kopf tells handlers neither that a list began or ended nor what was deleted meanwhile, and it ends
the process on some watch errors. So we stand in its HTTP session: our pager does each list, and
every kind of break reaches Kopf as the end of a watch, after which it asks for another.
"""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from typing import Any, cast

import aiohttp
import msgspec

from trimtab.model.objects import Key, Object, T, decoder, version_number
from trimtab.model.odd_json import tamed
from trimtab.runtime.cache.indexer import Indexer
from trimtab.runtime.cache.informer import (
    WATCH_ERRORS,
    WATCH_TERM,
    Reflector,
    RewindDetector,
    as_watch_error,
    decode_event,
)
from trimtab.runtime.client.exchange import Reply
from trimtab.runtime.client.live import report_malformed
from trimtab.runtime.client.rest import ApiError, Client, network_errors

_MATCHES_NOTHING = "metadata.name=."
_EMPTY_NAMESPACE = "trimtab-none"
_ANSWER_TIMEOUT = 70.0
_KOPF_BEGINS_WITHIN = 3.0


class KopfInformer(Reflector[T]):
    def __init__(self, indexer: Indexer[T], client: Client, rewinds: RewindDetector) -> None:
        super().__init__(indexer, client, rewinds)
        self.stand_in: asyncio.Task[None] | None = None

    async def stand_in_for_kopf(self) -> None:
        """Kopf watches only the kinds that discovery showed when it started."""
        await asyncio.sleep(_KOPF_BEGINS_WITHIN)
        await self.run()

    def deliver(self, event: Mapping[str, Any]) -> None:
        """Takes an event from a handler."""
        body, source = event["object"], self.indexer.source
        metadata = body["metadata"]
        key = Key(metadata.get("namespace", ""), metadata["name"])
        # Several controllers may hand over the same event.
        if self.indexer.has_seen(key, version_number(metadata["resourceVersion"])):
            return
        deleted = event["type"] == "DELETED"
        try:
            obj = source.projection.from_json(body)
        except msgspec.DecodeError as error:
            outline = report_malformed(source, msgspec.json.encode(body), error)
            self.indexer.apply_unreadable(outline, deleted)
        else:
            self.indexer.apply_if_newer(obj, deleted)

    async def intercept(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Handles one of Kopf's requests for this kind's collection."""
        if self.stand_in is not None:
            self.stand_in.cancel()
        if request.url.query.get("watch") == "true":
            return await self._start_watch(request, send)
        self.refresh(since=time.monotonic())
        # Across all namespaces, the server would read every object to find that none matches.
        kind = self.indexer.source.kind
        prefix = request.url.raw_path.removesuffix(kind.path())
        nowhere = request.url.with_path(prefix + kind.path(_EMPTY_NAMESPACE), encoded=True)
        while True:
            await self.catch_up()
            # Kopf needs an answer to its list. An empty one gives it no events to hand over.
            request.url = nowhere.with_query(
                resourceVersion=self.version,
                resourceVersionMatch="Exact",
                fieldSelector=_MATCHES_NOTHING,
            )
            try:
                return await _successful(request, send)
            except ApiError as error:
                self.failed("list", error)

    async def _start_watch(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        term = random.randint(*WATCH_TERM)

        async def watch_from(version: str) -> aiohttp.ClientResponse:
            # Kopf's own idea of the version may be older than our last list.
            request.url = request.url.update_query(resourceVersion=version, timeoutSeconds=term)
            return await _successful(request, send)

        response = await self.connect(watch_from)
        return tapped(response, self._events(self.lines(response, term)))

    async def _events(self, lines: AsyncGenerator[bytes, None]) -> AsyncIterator[bytes]:
        try:
            async with contextlib.aclosing(lines):
                async for raw in lines:
                    # A line that Kopf's decoder refuses would end the process.
                    line = tamed(raw)
                    if (event := decode_event(line)).type == "ERROR":
                        raise ApiError.from_status(0, event.object)
                    self.version = decoder(Object)(event.object).metadata.resource_version
                    yield line + b"\n"
        except WATCH_ERRORS as error:
            self.failed("watch", as_watch_error(error))


def tapped(
    response: aiohttp.ClientResponse, chunks: AsyncIterator[bytes]
) -> aiohttp.ClientResponse:
    """The response, with these chunks as the body that Kopf reads."""
    response.content = cast(aiohttp.StreamReader, _Tap(response.content, chunks))
    return response


class _Tap:
    """Stands in for a response's body, of which Kopf calls `iter_chunked` alone."""

    def __init__(self, body: aiohttp.StreamReader, chunks: AsyncIterator[bytes]) -> None:
        self._body = body
        self._chunks = chunks

    def iter_chunked(self, _size: int) -> AsyncIterator[bytes]:
        return self._chunks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._body, name)


async def _successful(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    with network_errors():
        async with asyncio.timeout(_ANSWER_TIMEOUT):
            response = await send(request)
            if response.status != 200:
                raise ApiError.from_reply(await Reply.read(response))
            return response
