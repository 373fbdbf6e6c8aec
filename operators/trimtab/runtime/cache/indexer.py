"""The cached objects of one source, with their indexes."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import Any, Generic

from trimtab.model.objects import Key, Object, T
from trimtab.model.view import BY_OWNER, Index, Source
from trimtab.runtime.budget import planning
from trimtab.runtime.observe.logs import log

Listener = Callable[[T | None, T | None], None]
"""Called with the old and the new object, after the indexer has changed. None means absent."""

# Far longer than an event can wait inside Kopf while a later one overtakes it.
_REMEMBER_DELETIONS_FOR = 300.0
_TOLD_AT_A_STRETCH = 2000

# A small set takes twice the memory of a small dict.
_Buckets = dict[Hashable, dict[Key, None]]


class Unreadable(Exception):
    """A plan has asked for an object that exists but cannot be decoded."""


class Indexer(Generic[T]):
    """Its informer is the only writer. Plans see it as a `Lister`."""

    def __init__(self, source: Source[T]) -> None:
        self.source = source
        self.synced = asyncio.Event()
        """Set from a complete list on, except while the informer is known to be behind."""
        self.listed_at = -1.0
        """When the list that last filled the indexer began, on the monotonic clock."""
        self._objects: dict[Key, T] = {}
        self._unreadable: dict[Key, Object] = {}
        """Their metadata. An earlier version stays among the objects, since it still exists."""
        self._indexes: dict[Index[T], _Buckets] = {}
        self._listeners: list[Listener[T]] = []
        self._later_listeners: list[Listener[T]] = []
        self._sync_listeners: list[Callable[[], None]] = []
        self._waiters: dict[Key, dict[asyncio.Event, None]] = {}
        self._complete_up_to = 0
        self._deletions: dict[Key, tuple[int, float]] = {}
        self._draft: Indexer[T] | None = None
        self._is_filled = False
        self._untold: list[T] = []
        """Of the first list. They are owed to those who listened when it came in."""
        self._first_listeners: list[Listener[T]] = []

    def get(self, key: Key) -> T | None:
        if key in self._unreadable:
            self._stop_plan(key)
        return self._objects.get(key)

    def find(self, index: Index[T], value: Hashable) -> list[T]:
        if self._unreadable and index is BY_OWNER:
            # An owner that overlooked it would make another, and perhaps without end.
            for key, obj in self._unreadable.items():
                if value in BY_OWNER.values(obj):
                    self._stop_plan(key)
        return [self._objects[key] for key in self._buckets(index).get(value, ())]

    def count(self, index: Index[T], value: Hashable) -> int:
        return len(self._buckets(index).get(value, ()))

    def __iter__(self) -> Iterator[T]:
        return iter(self._objects.values())

    def __len__(self) -> int:
        return len(self._objects)

    def has_seen(self, key: Key, version: int) -> bool:
        """Whether the indexer shows this object as of this version or later."""
        if version <= self._complete_up_to:
            return True
        if (obj := self._unreadable.get(key) or self._objects.get(key)) is not None:
            return version <= obj.version
        return key in self._deletions and version <= self._deletions[key][0]

    async def wait_until(self, key: Key, condition: Callable[[], bool]) -> None:
        """The condition is checked again when this key changes, and after each list."""
        if condition():
            return
        changed = asyncio.Event()
        self._waiters.setdefault(key, {})[changed] = None
        try:
            while not condition():
                changed.clear()
                await changed.wait()
        finally:
            _discard(self._waiters, key, changed)

    def add_index(self, index: Index[T]) -> None:
        if index not in self._indexes:
            buckets = self._indexes[index] = {}
            for key, obj in self._objects.items():
                _refile(buckets, key, (), self._values(index, obj))

    def listen(self, listener: Listener[T], replay: bool = True) -> Callable[[], None]:
        """Reports each change, and with `replay` first all that is there. Returns how to stop."""
        self._listeners.append(listener)
        for obj in list(self) if replay else ():
            self._tell([listener], None, obj)
        return lambda: self._listeners.remove(listener)

    def listen_after_first_list(self, listener: Listener[T]) -> None:
        (self._later_listeners if self.listed_at < 0 else self._listeners).append(listener)

    def after_list(self, listener: Callable[[], None]) -> Callable[[], None]:
        self._sync_listeners.append(listener)
        return lambda: self._sync_listeners.remove(listener)

    def prepare(self, page: Iterable[T]) -> None:
        """Indexes a page of the first list, where no reader sees it yet. All at once, 150,000
        pods would hold up the event loop, and with it the Lease, for seconds.
        """
        if self._is_filled:
            return
        if self._draft is None:
            self._draft = Indexer(self.source)
        for index in self._indexes:
            self._draft.add_index(index)
        for obj in page:
            self._draft._set(obj.key, obj)

    async def introduce(self, objects: Iterable[T]) -> None:
        """Shows the first list, and reports it with pauses, for the same reason. The indexer is
        not synced until `replace`, which also reports whatever a cancellation has left.
        """
        self.prepare(())
        if (draft := self._draft) is None:
            return
        draft._set_all(objects)  # It may hold pages of a list that failed.
        self._objects, self._indexes, self._draft = draft._objects, draft._indexes, None
        self._is_filled = True
        self._untold = sorted(self, key=_latest_first)[::-1]
        self._first_listeners = self._listeners.copy()
        while len(self._untold) > _TOLD_AT_A_STRETCH:
            await asyncio.sleep(0)
            self._tell_untold(_TOLD_AT_A_STRETCH)

    def replace(
        self, objects: Iterable[T], version: int, began_at: float, unreadable: Iterable[Object] = ()
    ) -> None:
        """Swaps in a complete list, and reports how it differs from what was there."""
        self._unreadable = {obj.key: obj for obj in unreadable}
        self._tell_untold(len(self._untold))
        self._is_filled, self._draft = True, None
        applied = self._set_all(objects)
        self._complete_up_to = version
        self._deletions.clear()
        self.listed_at = began_at
        self.synced.set()
        applied.sort(key=lambda change: _latest_first(change[1]))
        for old, new in applied:
            self._notify(old, new)
        self._listeners += self._later_listeners
        self._later_listeners.clear()
        for listener in self._sync_listeners:
            listener()
        self._wake_all()

    def resume(self) -> None:
        """The informer goes on from where it was, with no list."""
        if not self.synced.is_set():
            self.synced.set()
            for listener in self._sync_listeners:
                listener()

    def apply_unreadable(self, outline: Object, deleted: bool) -> None:
        """Takes an event of whose object only the metadata can be decoded."""
        key = outline.key
        if outline.version > 0 and self.has_seen(key, outline.version):
            return
        if not deleted:
            self._unreadable[key] = outline
        else:
            self._unreadable.pop(key, None)
            self._remember_deletion(key, outline.version)
            self._notify(self._set(key, None), None)
        for waiter in self._waiters.get(key, ()):
            waiter.set()

    def apply(self, obj: T, deleted: bool) -> None:
        """Takes the next event of an informer that keeps the server's order."""
        self._complete_up_to = max(self._complete_up_to, obj.version)
        self._change(obj, deleted)

    def apply_if_newer(self, obj: T, deleted: bool) -> None:
        """Takes an event that a later one, or a list, may have overtaken."""
        key = obj.key
        if self.has_seen(key, obj.version):
            return
        self._deletions.pop(key, None)
        if deleted:
            self._remember_deletion(key, obj.version)
        self._change(obj, deleted)

    def abandon(self) -> None:
        """Lets go of all who wait for a change that no informer will bring any more."""
        self.synced.clear()
        self.listed_at = float("inf")
        self._wake_all()

    def _stop_plan(self, key: Key) -> None:
        """Whatever else reads the indexer, such as a listener, makes do with what it has."""
        if planning.under_way:
            raise Unreadable(f"{self.source.kind} {key} exists, but cannot be decoded")

    def _values(self, index: Index[T], obj: T) -> Collection[Hashable]:
        try:
            return index.values(obj)
        except Exception as error:
            log.warning(
                "cannot index %s %s by %s: %r", self.source.kind, obj.key, index.name, error
            )
            return ()

    def _remember_deletion(self, key: Key, version: int) -> None:
        now = time.monotonic()
        self._deletions.pop(key, None)
        self._deletions[key] = (version, now)
        while (
            self._deletions[oldest := next(iter(self._deletions))][1]
            < now - _REMEMBER_DELETIONS_FOR
        ):
            del self._deletions[oldest]

    def _change(self, obj: T, deleted: bool) -> None:
        key = obj.key
        self._unreadable.pop(key, None)
        new = None if deleted else obj
        old = self._set(key, new)
        if deleted and (old is None or old.uid != obj.uid):
            # Its whole life was overtaken. Its dependents and its owner still need to hear of it.
            self._notify(obj, None)
        self._notify(old, new)
        for waiter in self._waiters.get(key, ()):
            waiter.set()

    def _set_all(self, objects: Iterable[T]) -> list[tuple[T | None, T | None]]:
        """Returns the old and the new object of each change."""
        listed = {obj.key: obj for obj in objects}
        changes: list[tuple[Key, T | None]] = [
            (key, None)
            for key in self._objects
            if key not in listed and key not in self._unreadable
        ]
        changes += [
            (key, obj)
            for key, obj in listed.items()
            if (old := self._objects.get(key)) is not obj
            and (old is None or old.metadata != obj.metadata)
        ]
        return [(self._set(key, new), new) for key, new in changes]

    def _set(self, key: Key, new: T | None) -> T | None:
        old = self._objects.get(key)
        if new is None:
            self._objects.pop(key, None)
        else:
            self._objects[key] = new
        for index, buckets in self._indexes.items():
            before = () if old is None else self._values(index, old)
            after = () if new is None else self._values(index, new)
            if before != after:
                _refile(buckets, key, before, after)
        return old

    def _notify(self, old: T | None, new: T | None) -> None:
        if old is not None and new is not None and old.uid != new.uid:
            self._notify(old, None)
            self._notify(None, new)
        elif old is not None or new is not None:
            self._tell(self._listeners, old, new)

    def _tell_untold(self, count: int) -> None:
        listeners = [each for each in self._first_listeners if each in self._listeners]
        for _ in range(count):
            self._tell(listeners, None, self._untold.pop())
        self._first_listeners = listeners if self._untold else []

    def _tell(self, listeners: list[Listener[T]], old: T | None, new: T | None) -> None:
        for listener in listeners:
            try:
                listener(old, new)
            except Exception:
                keys = {str(obj.key) for obj in (old, new) if obj is not None}
                log.exception("cannot handle a change of %s %s", self.source.kind, *keys)

    def _wake_all(self) -> None:
        for waiters in self._waiters.values():
            for waiter in waiters:
                waiter.set()

    def _buckets(self, index: Index[T]) -> _Buckets:
        try:
            return self._indexes[index]
        except KeyError:
            raise LookupError(
                f"the indexer of {self.source.kind} has no index {index.name!r}: "
                "declare it where the indexer is asked for"
            ) from None


def _latest_first(obj: Object | None) -> float:
    """What changed last is the likeliest to need work, so its key is first in the queue."""
    return -obj.version if obj else -math.inf


def _refile(
    buckets: _Buckets, key: Key, before: Collection[Hashable], after: Collection[Hashable]
) -> None:
    for value in before:
        _discard(buckets, value, key)
    for value in after:
        if (bucket := buckets.get(value)) is None:
            buckets[value] = {key: None}
        else:
            bucket[key] = None


def _discard(sets: dict[Any, dict[Any, None]], name: Hashable, member: Hashable) -> None:
    if (members := sets.get(name)) is not None:
        members.pop(member, None)
        if not members:
            del sets[name]
