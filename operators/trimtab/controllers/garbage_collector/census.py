"""Asks the server for an owner's dependents, before a finalizer comes off.

The cache may not show a dependent that was created a moment before its owner's deletion. One
round of live lists serves all the owners that were waiting when it began.
"""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NoReturn

from trimtab.controllers.garbage_collector.graph import Node
from trimtab.controllers.garbage_collector.plan import may_own
from trimtab.model.kinds import Kind
from trimtab.model.objects import Object
from trimtab.model.served import Served
from trimtab.model.view import Source
from trimtab.runtime.client import ApiError
from trimtab.runtime.discovery import Discovery
from trimtab.runtime.live import LiveReader
from trimtab.runtime.tasks import for_each

GIVE_UP_AFTER = 20.0
"""For how long a kind must have been unlistable before owners stop waiting for it."""
_PAGE_TIMEOUT = 4.0
_LISTS_AT_ONCE = 8
_MOST_NAMESPACES_ONE_BY_ONE = 4
# Failures further apart than this are not taken for one and the same fault.
_FAULT_FORGOTTEN_AFTER = 60.0
_PAUSE_IN_OUTAGE = 1.0

_Fault = Source[Object] | str
"""A list that fails, or an API version that cannot be discovered."""


@dataclass
class Count:
    dependents: list[Node] = field(default_factory=list)
    unlistable: list[str] = field(default_factory=list)
    """The kinds and API versions that may hide more."""
    given_up: bool = False
    """All of those have been unlistable for too long to wait any more."""


class Census:
    def __init__(
        self,
        live: LiveReader,
        discovery: Discovery,
        kinds: Callable[[Served], Iterable[Kind]],
        on_counted: Callable[[str], None],
    ) -> None:
        self._live = live
        self._discovery = discovery
        self._kinds = kinds
        self._on_counted = on_counted
        self._waiting: dict[str, Object] = {}
        self._counting: dict[str, Object] = {}
        self._counts: dict[str, Count] = {}
        self._asked = asyncio.Event()
        self._faults: dict[_Fault, tuple[float, float]] = {}

    def take(self, owner: Object) -> Count | None:
        """The owner's count, once. If none is ready, `on_counted` is called when one is."""
        count = self._counts.pop(owner.uid, None)
        if count is None and owner.uid not in self._counting:
            self._waiting[owner.uid] = owner
            self._asked.set()
        return count

    def forget(self, uid: str) -> None:
        for known in (self._waiting, self._counting, self._counts):
            known.pop(uid, None)

    async def run(self) -> NoReturn:
        while True:
            await self._asked.wait()
            self._asked.clear()
            self._counting, self._waiting = self._waiting, {}
            try:
                counts = await self._count(dict(self._counting))
            except ApiError:
                # The server is away. That is no kind's fault, and no reason to give up on one.
                self._faults.clear()
                await asyncio.sleep(_PAUSE_IN_OUTAGE)
                counts = {}
            counted, self._counting = self._counting, {}
            for uid in counted:
                if uid in counts:
                    self._counts[uid] = counts[uid]
                self._on_counted(uid)

    async def _count(self, owners: dict[str, Object]) -> dict[str, Count]:
        began_at = time.monotonic()
        served = await self._discovery.refresh()
        counts = {uid: Count() for uid in owners}
        failed: list[Source[Object]] = []

        async def search(source: Source[Object]) -> None:
            try:
                async for page in self._live.pages(source, _PAGE_TIMEOUT):
                    for obj in page.objects:
                        for uid in {owner.uid for owner in obj.metadata.owner_references}:
                            if uid in owners and may_own(owners[uid], obj):
                                counts[uid].dependents.append(Node(source.kind, obj))
            except ApiError:
                failed.append(source)

        namespaces = {owner.metadata.namespace for owner in owners.values()}
        sources = self._sources(served, namespaces)
        await for_each(sources, search, _LISTS_AT_ONCE)
        unknown = served.failed | served.malformed
        if failed:
            await self._discovery.refresh()  # Raises if it was the whole server that failed.
        for source in set(sources).difference(failed):
            self._faults.pop(source, None)
        lasting = self._lasting({*unknown, *failed}, began_at)
        for uid, count in counts.items():
            namespace = owners[uid].metadata.namespace
            hiding = [source for source in failed if _covers(source, namespace)]
            count.unlistable = sorted(unknown | {str(source.kind) for source in hiding})
            count.given_up = lasting.issuperset([*unknown, *hiding])
        return counts

    def _sources(self, served: Served, namespaces: set[str]) -> list[Source[Object]]:
        kinds = [kind for kind in self._kinds(served) if kind.namespaced or "" in namespaces]
        if "" in namespaces or len(namespaces) > _MOST_NAMESPACES_ONE_BY_ONE:
            namespaces = {""}
        return [Source(kind, Object, namespace) for kind in kinds for namespace in namespaces]

    def _lasting(self, unlistable: set[_Fault], began_at: float) -> set[_Fault]:
        """A list that this round had no reason to try keeps its record."""
        now = time.monotonic()
        self._faults = {
            fault: (first, last)
            for fault, (first, last) in self._faults.items()
            if now - last < _FAULT_FORGOTTEN_AFTER
            and (fault in unlistable or isinstance(fault, Source))
        }
        for fault in unlistable:
            self._faults[fault] = (self._faults.get(fault, (began_at,))[0], now)
        return {fault for fault, (first, _) in self._faults.items() if now - first >= GIVE_UP_AFTER}


def _covers(source: Source[Object], owner_namespace: str) -> bool:
    """Whether this list could hold dependents of an owner in that namespace."""
    if not owner_namespace:
        return True
    return source.kind.namespaced and source.namespace in ("", owner_namespace)
