"""Finds out what has become of an owner. Only the server's word makes one absent."""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

from trimtab.controllers.garbage_collector.graph import Graph
from trimtab.controllers.garbage_collector.plan import Owner, cached_owner, state_of
from trimtab.model.kinds import Kind, is_addressable
from trimtab.model.objects import Key, Object, OwnerReference
from trimtab.model.view import Source
from trimtab.runtime.client import ApiError
from trimtab.runtime.discovery import Discovery
from trimtab.runtime.live import LiveReader

_MOST_REMEMBERED = 10_000


class Unresolvable(Exception):
    """The reference names nothing that the server can be asked about."""


class _Identity(NamedTuple):
    kind: Kind
    key: Key
    uid: str


class _Recent(OrderedDict[Hashable, None]):
    def add(self, item: Hashable) -> None:
        self[item] = None
        if len(self) > _MOST_REMEMBERED:
            self.popitem(last=False)


class Owners:
    def __init__(self, graph: Graph, live: LiveReader, discovery: Discovery) -> None:
        self._graph = graph
        self._live = live
        self._discovery = discovery
        self._absent = _Recent()
        self._asking: dict[_Identity, asyncio.Future[None]] = {}
        self.seen_deleted = _Recent()
        """UIDs that a feed reported deleted. That stands in for a read if the kind is gone too."""
        self.orphaned_blindly = _Recent()
        """UIDs released while a kind could not be listed, which may still have dependents."""

    async def state(self, dependent: Object, reference: OwnerReference) -> Owner:
        """Raises Unresolvable or ApiError when there is no telling."""
        cached = cached_owner(self._graph, dependent, reference)
        if cached is not None and state_of(cached) is Owner.ALIVE:
            return Owner.ALIVE
        if reference.uid in self.orphaned_blindly:
            return Owner.ORPHANING
        kind = self._discovery.served.versions.get((reference.api_version, reference.kind))
        if kind is None:
            if reference.uid in self.seen_deleted:
                return Owner.GONE
            raise Unresolvable(f"the server has no {reference.kind} in {reference.api_version}")
        if kind.namespaced and not dependent.metadata.namespace:
            raise Unresolvable(f"a {reference.kind} is namespaced, and its dependent is not")
        if not is_addressable(reference.name):
            raise Unresolvable(f"{reference.name!r} cannot be the name of a {reference.kind}")
        key = Key(dependent.metadata.namespace if kind.namespaced else "", reference.name)
        return await self._ask(_Identity(kind, key, reference.uid))

    async def _ask(self, owner: _Identity) -> Owner:
        # An owner's dependents all come at once. One read that finds it absent serves them all.
        if (earlier := self._asking.get(owner)) is not None:
            await asyncio.wait([earlier])
        if owner in self._absent:
            return Owner.GONE
        asking = self._asking[owner] = asyncio.get_running_loop().create_future()
        try:
            found = await self._live.get(Source(owner.kind, Object), owner.key)
        except ApiError as error:
            if error.code != 404 or owner.uid not in self.seen_deleted:
                raise
            found = None
        finally:
            asking.set_result(None)
            self._asking.pop(owner, None)
        if found is not None and found.uid == owner.uid:
            return state_of(found)
        self._absent.add(owner)
        return Owner.GONE
