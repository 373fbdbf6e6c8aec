"""Explicit reads from the server, and the one pager."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic

import msgspec

from trimtab.model.objects import Key, Metadata, Object, T, decoder
from trimtab.model.odd_json import decode_json, tolerant
from trimtab.model.sharing import share_parts
from trimtab.model.view import Source
from trimtab.runtime.client.rest import (
    AS_METADATA,
    AS_METADATA_LIST,
    AS_WHOLE,
    ApiError,
    Client,
    RateLimit,
    network_errors,
)
from trimtab.runtime.observe.logs import log

_FIRST_PAGE_SIZE, PAGE_SIZE = 500, 2000
# The server prepares the following pages while one is decoded. Each takes memory here.
_PAGES_IN_HAND = 3
_MOST_RESTARTS = 3
_DECODED_AT_A_STRETCH = 100


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str | None = msgspec.field(default=None, name="continue")


class _Page(msgspec.Struct):
    metadata: _ListMetadata
    kind: str = ""
    items: list[msgspec.Raw] | msgspec.UnsetType | None = msgspec.UNSET

    def __post_init__(self) -> None:
        # Kubernetes 1.30 leaves them out of an empty list of admission policies.
        if self.items is msgspec.UNSET and not self.kind.endswith("List"):
            raise ValueError("it has no items")


_decode_page = tolerant(msgspec.json.Decoder(_Page).decode)


@dataclass
class Listing(Generic[T]):
    version: str = ""
    objects: list[T] = field(default_factory=list)
    unreadable: list[Object] = field(default_factory=list)
    """The metadata of objects that exist but do not fit the projection."""

    @property
    def malformed(self) -> list[Key]:
        return [obj.key for obj in self.unreadable]


class LiveReader:
    """Every read is a consistent one: it shows all writes that finished before it began."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def get(self, source: Source[T], key: Key) -> T | None:
        """None only when the server says that this object does not exist."""
        try:
            data = await self._client.read(source.kind.path(*key), accept=accept(source))
        except ApiError as error:
            if error.says_absent(key.name):
                return None
            raise
        return decoder(source.projection)(data)

    async def find(self, source: Source[T], key: Key) -> T | None:
        """As `get`, for those who have the right to list but not to get."""
        one = replace(source, namespace=key.namespace, field_selector=name_selector(key.name))
        listing = await self.list(one)
        if listing.unreadable:
            raise ApiError(0, f"{source.kind} {key} exists, but cannot be decoded")
        return next(iter(listing.objects), None)

    async def version(self, source: Source[Object]) -> str:
        """How far the server has come."""
        page = await self._fetch(replace(source, projection=Object), {"limit": "1"}, None)
        return page.metadata.resource_version

    async def list(
        self,
        source: Source[T],
        page_timeout: float | None = None,
        on_page: Callable[[Sequence[T]], None] = lambda _: None,
    ) -> Listing[T]:
        restarts = 0
        while True:
            whole = Listing[T]()
            try:
                async for page in self.pages(source, page_timeout):
                    on_page(page.objects)
                    whole.version = page.version
                    whole.objects += page.objects
                    whole.unreadable += page.unreadable
            except ApiError as error:
                # The continue token expired. Going on from a newer one would mix two moments.
                restarts += 1
                if error.code != 410 or restarts > _MOST_RESTARTS:
                    raise
            else:
                return whole

    async def list_if_few(self, source: Source[T], most: int, timeout: float) -> Listing[T] | None:
        """With a single request. None if there are more."""
        page = await self._fetch(source, {"limit": str(most)}, timeout)
        return None if page.metadata.next_page else await _decoded(source, page)

    async def pages(
        self, source: Source[T], page_timeout: float | None = None, size: int | None = None
    ) -> AsyncIterator[Listing[T]]:
        """Without a `size`, a page is a tenth of what came before it, within bounds. So its bytes
        are few beside the objects, and a long list still takes few requests.
        """
        asked_for = 0
        fetches: dict[str, asyncio.Task[_Page]] = {}
        room = asyncio.Semaphore(_PAGES_IN_HAND)

        async def fetch(token: str) -> _Page:
            nonlocal asked_for
            await room.acquire()
            most = size or min(max(asked_for // 10, _FIRST_PAGE_SIZE), PAGE_SIZE)
            asked_for += most
            limit = {"limit": str(most)}
            query = limit | {"continue": token} if token else limit
            # Pages that overlap would use up each other's time.
            return await self._fetch(source, query, page_timeout, None if page_timeout else ask_for)

        def ask_for(token: str) -> None:
            if token not in fetches:
                fetches[token] = asyncio.create_task(fetch(token))

        ask_for(token := "")
        try:
            while True:
                page = await fetches[token]
                del fetches[token]
                if token := page.metadata.next_page or "":
                    ask_for(token)
                yield await _decoded(source, page)
                if not token:
                    return
                room.release()
        finally:
            for fetching in fetches.values():
                fetching.cancel()
            fetches.clear()

    async def _fetch(
        self,
        source: Source[T],
        query: dict[str, str],
        timeout: float | None,
        ask_for: Callable[[str], None] | None = None,
    ) -> _Page:
        """Passes the next page's token to `ask_for` if it comes ahead of the items."""
        # A wait for our own rate limit is no fault of the kind's, and is not timed.
        await self._client.limit.wait()
        unlimited = replace(self._client, limit=RateLimit())
        path, query = source.kind.path(source.namespace), scope_query(source) | query
        with network_errors():
            async with (
                asyncio.timeout(timeout),
                await unlimited.open(path, query, accept(source, AS_METADATA_LIST)) as response,
            ):
                data = bytearray(beginning := await response.content.readany())
                if ask_for and (token := _token_in(beginning)):
                    ask_for(token)
                # Not `iter_any`, which would first join the chunks into one more large buffer.
                async for chunk, _ in response.content.iter_chunks():
                    data += chunk
        try:
            return _decode_page(msgspec.Raw(data))
        except msgspec.DecodeError as error:
            raise ApiError(0, f"the answer is not a list: {error}") from None


def _token_in(beginning: bytes) -> str | None:
    """A built-in kind's list has its metadata first. A custom kind's has not."""
    head, found, _ = beginning.partition(b'"items":')
    try:
        return msgspec.json.decode(head + found + b"null}", type=_Page).metadata.next_page
    except (msgspec.DecodeError, RecursionError):
        return None


async def _decoded(source: Source[T], page: _Page) -> Listing[T]:
    listing, decode = Listing[T](page.metadata.resource_version), decoder(source.projection)
    last = None
    for number, item in enumerate(page.items or (), start=1):
        try:
            obj = decode(item)
        except msgspec.DecodeError as error:
            listing.unreadable.append(report_malformed(source, item, error))
        else:
            share_parts(obj, last)
            listing.objects.append(last := obj)
        if number % _DECODED_AT_A_STRETCH == 0:
            await asyncio.sleep(0)
    return listing


def name_selector(name: str) -> str:
    """A field selector in which the name stays text."""
    escaped = name.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
    return f"metadata.name={escaped}"


def scope_query(source: Source[Object]) -> dict[str, str]:
    query = {"labelSelector": source.label_selector, "fieldSelector": source.field_selector}
    return {name: value for name, value in query.items() if value}


def accept(source: Source[Object], as_metadata: str = AS_METADATA) -> str:
    return as_metadata if source.projection.__struct_fields__ == ("metadata",) else AS_WHOLE


def report_malformed(source: Source[Object], data: bytes | msgspec.Raw, error: Exception) -> Object:
    """Returns as much of its metadata as can be read."""
    try:
        outline = decoder(Object)(data)
    except msgspec.DecodeError:
        outline = Object(Metadata(name="(unnamed)"))
        with contextlib.suppress(msgspec.DecodeError, KeyError, TypeError, AttributeError):
            found = decode_json(data)["metadata"]
            names = ("name", "namespace", "uid", "resourceVersion")
            name, namespace, uid, version = (str(found.get(each, "")) for each in names)
            outline = Object(Metadata(name, namespace, uid, version))
    log.warning("ignoring a malformed version of %s %s: %s", source.kind, outline.key, error)
    return outline
