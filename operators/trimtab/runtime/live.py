"""Explicit reads from the server, and the one pager."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field, replace
from typing import Generic

import msgspec

from trimtab.model.objects import Key, Object, T, decoder
from trimtab.model.view import Source
from trimtab.runtime.client import ApiError, Client, RateLimit, network_errors
from trimtab.runtime.logs import log

PAGE_SIZE = 2000
_MOST_RESTARTS = 3


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str | None = msgspec.field(default=None, name="continue")


class _Page(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw] | None


@dataclass
class Listing(Generic[T]):
    version: str = ""
    objects: list[T] = field(default_factory=list)
    malformed: list[Key] = field(default_factory=list)
    """Objects that exist but do not fit the projection."""
    continues: bool = False
    """It is a page, and not the last."""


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
        name = key.name.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
        one = replace(source, namespace=key.namespace, field_selector=f"metadata.name={name}")
        return next(iter((await self.list(one)).objects), None)

    async def list(self, source: Source[T], page_timeout: float | None = None) -> Listing[T]:
        restarts = 0
        while True:
            whole = Listing[T]()
            try:
                async for page in self.pages(source, page_timeout):
                    whole.version = page.version
                    whole.objects += page.objects
                    whole.malformed += page.malformed
            except ApiError as error:
                # The continue token expired. Going on from a newer one would mix two moments.
                restarts += 1
                if error.code != 410 or restarts > _MOST_RESTARTS:
                    raise
            else:
                return whole

    async def list_if_few(self, source: Source[T], most: int, timeout: float) -> Listing[T] | None:
        """With a single request. None if there are more."""
        async with contextlib.aclosing(self.pages(source, timeout, most)) as pages:
            first = await anext(pages)
        return None if first.continues else first

    async def pages(
        self, source: Source[T], page_timeout: float | None = None, size: int | None = None
    ) -> AsyncGenerator[Listing[T], None]:
        query = {**scope_query(source), "limit": str(size or PAGE_SIZE)}
        path = source.kind.path(source.namespace)
        decode = decoder(source.projection)
        unlimited = replace(self._client, limit=RateLimit())
        while True:
            # A wait for our own rate limit is no fault of the kind's, and is not timed.
            await self._client.limit.wait()
            with network_errors():
                async with asyncio.timeout(page_timeout):
                    data = await unlimited.read(path, query, accept(source, "List"))
            try:
                page = msgspec.json.decode(data, type=_Page)
            except (msgspec.DecodeError, RecursionError) as error:
                raise ApiError(0, f"the answer is not a list: {error}") from None
            listing = Listing[T](
                page.metadata.resource_version, continues=bool(page.metadata.next_page)
            )
            for item in page.items or ():
                try:
                    listing.objects.append(decode(item))
                except (msgspec.DecodeError, RecursionError) as error:
                    listing.malformed.append(report_malformed(source, item, error))
            yield listing
            if not page.metadata.next_page:
                return
            query["continue"] = page.metadata.next_page


def scope_query(source: Source[Object]) -> dict[str, str]:
    query = {"labelSelector": source.label_selector, "fieldSelector": source.field_selector}
    return {name: value for name, value in query.items() if value}


def accept(source: Source[Object], suffix: str = "") -> str:
    if source.projection is not Object:
        return "application/json"
    return f"application/json;as=PartialObjectMetadata{suffix};g=meta.k8s.io;v=v1,application/json"


def report_malformed(source: Source[Object], data: bytes | msgspec.Raw, error: Exception) -> Key:
    try:
        metadata = msgspec.json.decode(data)["metadata"]
        key = Key(str(metadata.get("namespace", "")), str(metadata["name"]))
    except (msgspec.DecodeError, RecursionError, KeyError, TypeError, AttributeError):
        key = Key("", "(unnamed)")
    log.warning("ignoring a malformed version of %s %s: %s", source.kind, key, error)
    return key
