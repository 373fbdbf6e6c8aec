"""Read-your-writes: waits until the users' stores show a write."""

import asyncio
import contextlib
import time
from dataclasses import replace
from typing import Any

from trimtab.api._connection import Connection
from trimtab.api._lag import Lag
from trimtab.model import kinds
from trimtab.model.objects import Key, Object, version_number
from trimtab.model.view import Source
from trimtab.runtime import receipts
from trimtab.runtime.client import ApiError
from trimtab.runtime.feed import Feed
from trimtab.runtime.live import LiveReader, name_selector
from trimtab.runtime.receipts import Condition, Receipt

# No event comes for an object that is outside a store's selectors. After this long, we ask.
_USUAL_LAG = 0.05
_LONGEST_WAIT = receipts.PATIENCE + 10


async def catch_up(
    connection: Connection, kind: kinds.Kind, key: Key, version: int | None = None
) -> None:
    """Afterwards each store shows the object as of now, or refuses to be read until it does."""
    feeds = [feed for feed in connection.feeds if _concerns(feed, kind, key)]
    condition = None if version is None else receipts.at_version(version)
    now = time.monotonic()
    await asyncio.gather(*(_wait(connection, Receipt(f, key, condition, now)) for f in feeds))


def _concerns(feed: Feed[Any], kind: kinds.Kind, key: Key) -> bool:
    source = feed.store.source
    same = (source.kind.group, source.kind.plural) == (kind.group, kind.plural)
    return same and (not key.name or source.namespace in ("", key.namespace))


async def _wait(connection: Connection, receipt: Receipt) -> None:
    feed, source = receipt.feed, receipt.feed.store.source
    live, lag = LiveReader(connection.services.client), connection.feeds[feed]
    try:
        # Without a name there is nothing to wait for but a new list.
        if not receipt.key.name or (feed.error and feed.error.code in (400, 401, 403, 404)):
            return
        with contextlib.suppress(TimeoutError, ApiError):
            async with asyncio.timeout(_LONGEST_WAIT):
                if receipt.condition and (source.label_selector or source.field_selector):
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(_USUAL_LAG):
                            await receipt.wait(live)
                    if not receipt.shown():
                        receipt.condition = None
                receipt.condition = receipt.condition or await _ask(live, source, receipt.key, lag)
                await receipt.wait(live)
    finally:
        if not receipt.shown():
            lag.missed_write_at = max(lag.missed_write_at, receipt.written_at)
            feed.refresh(since=receipt.written_at)


async def _ask(live: LiveReader, source: Source[Object], key: Key, lag: Lag) -> Condition:
    """Within the store's selectors, so that the server judges them and we need not."""
    fields = ",".join(filter(None, [source.field_selector, name_selector(key.name)]))
    one = replace(source, projection=Object, namespace=key.namespace, field_selector=fields)
    listing = await live.list(one)
    if listing.objects:
        return receipts.at_version(listing.objects[0].version)
    absent_at = version_number(listing.version)
    lag.note_absence(key, absent_at)
    return lambda store, key: (obj := store.get(key)) is None or obj.version > absent_at
