"""The one place that writes."""

import contextlib
import logging
import math
import random
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from trimtab.model.actions import (
    Action,
    Batch,
    ConfirmAlive,
    ConfirmCurrent,
    ConfirmValid,
    Create,
    Delete,
    DeleteAll,
    Event,
    Failure,
    Patch,
    Plan,
    Update,
    Write,
)
from trimtab.model.kinds import SECRET, Kind
from trimtab.model.objects import Key, Object, decoder
from trimtab.model.view import Source
from trimtab.runtime import receipts
from trimtab.runtime.client import AS_METADATA, AS_WHOLE, ApiError, Client, Fence
from trimtab.runtime.events import Recorder
from trimtab.runtime.feed import Feed
from trimtab.runtime.live import LiveReader
from trimtab.runtime.logs import log, log_about
from trimtab.runtime.receipts import Condition, Receipt
from trimtab.runtime.redaction import without_quotations
from trimtab.runtime.requests import VERBS, dry_run_of, request_for
from trimtab.runtime.tasks import for_each

# For each worker. Every write under way needs a connection, and so a handshake and its buffers.
_AT_ONCE = 8
# A batch that is larger than this, and has taken longer than that, gives way to waiting keys.
_BULK_WRITES, _BULK_SECONDS = 32, 0.2
# Without vowels and look-alikes, as in the names that the server generates.
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_SUFFIX_LENGTH = 5
_LONGEST_NAME = 63


class Outdated(Exception):
    """The plan was made from a view that the server has left behind. Planning again cures it."""


class Unfinished(Exception):
    """Raised by a shell whose work has partly failed, to be retried with back-off."""


class GaveWay(Exception):
    """A large batch was cut short, to free its worker. The next plan has the rest."""


class WriteFailed(Exception):
    def __init__(self, write: Write, error: ApiError) -> None:
        subresource = write.subresource if isinstance(write, Update | Patch) else ""
        resource = f"{write.kind}/{subresource}".rstrip("/")
        super().__init__(f"cannot {VERBS[type(write)]} {resource}: {error}")
        self.write = write
        self.error = error


class _NamespaceTerminating(Exception):
    """Nothing more can be created here, and that is no failure."""


@dataclass(frozen=True)
class _Unconfirmed:
    """A create that did not report success. It may be applied anyway, so its name is reused."""

    kind: Kind
    prefix: Key
    name: str


class Executor:
    """One controller's writer."""

    def __init__(
        self,
        controller: str,
        client: Client,
        recorder: Recorder,
        feeds_of: Callable[[Kind], Iterable[Feed[Object]]],
        others_wait: Callable[[], bool],
    ) -> None:
        self.others_wait = others_wait
        self.controller = controller
        self.client = client
        self.recorder = recorder
        self.feeds_of = feeds_of
        self.unconfirmed: dict[Hashable, list[_Unconfirmed]] = {}


class Turn:
    """The writes of one reconcile of one key."""

    def __init__(self, executor: Executor, key: Hashable, subject: str, fence: Fence) -> None:
        self._client = replace(executor.client, fence=fence)
        self.progressed_at = time.monotonic()
        self.subject = subject
        self._executor = executor
        self._key = key
        self._names_to_reuse: list[_Unconfirmed] = []
        self.has_status = False
        self.is_bulk = False
        self._failure: Failure | None = None
        self.receipts: list[Receipt] = []

    async def carry_out(self, plan: Plan) -> None:
        """Raises Outdated or WriteFailed, after the status has been written."""
        self.has_status = plan.status is not None
        # Before anything is awaited, the stores still show what the plan saw.
        earlier = self._executor.unconfirmed.pop(self._key, ())
        self._names_to_reuse = [lost for lost in earlier if not self._is_cached(lost)]
        try:
            for action in plan.actions:
                await self._perform(action)
        except _NamespaceTerminating:
            pass
        except WriteFailed as failed:
            self._failure = Failure(failed.write, str(failed.error))
            with contextlib.suppress(Outdated):
                await self.write_status(plan)
            raise
        finally:
            self._remember(self._names_to_reuse if plan.actions else ())
        await self.write_status(plan)

    async def write_status(self, plan: Plan) -> None:
        if plan.status is None or (update := plan.status(self._failure)) is None:
            return
        # On top of a write that the store does not show yet, it could only conflict.
        target = (update.kind, update.old.key)
        if all(r.shown() for r in self.receipts if (r.feed.store.source.kind, r.key) == target):
            await self.write(update)

    async def write(self, write: Write) -> bytes:
        """Sends one write. Returns the server's reply: empty if there was nothing to do, and
        for a create no more than the metadata.
        """
        if isinstance(write, Create):
            return await self._create(write)
        if isinstance(write, DeleteAll):
            return await self._send(write, Key(write.namespace, ""))
        if isinstance(write, Update) and write.body == write.old.body():
            return b""
        key, uid = write.old.key, write.old.uid
        try:
            reply = await self._send(write, key)
        except WriteFailed as failed:
            if failed.error.says_absent(key.name):
                self._expect(write.kind, key, receipts.gone(uid))
                if isinstance(write, Update):
                    raise Outdated(str(failed)) from None
                return b""
            # Unlike an update, a deletion planned again from an old view may hit another object.
            if failed.error.may_have_applied or isinstance(write, Delete):
                self._expect(write.kind, key, None)
            if failed.error.code == 409:
                raise Outdated(str(failed)) from None
            self._announce(write.announce.failure, str(failed.error))
            raise
        if isinstance(write, Delete):
            self._expect(write.kind, key, receipts.going(uid))
        else:
            self._expect(write.kind, key, receipts.at_version(decoder(Object)(reply).version))
        self._announce(write.announce.success, key.name)
        return reply

    async def _perform(self, action: Action) -> None:
        if isinstance(action, Event):
            self._executor.recorder.record(action)
        elif isinstance(action, ConfirmAlive):
            live = LiveReader(self._client)
            found = await live.get(Source(action.kind, Object), action.obj.key)
            if found is None or found.uid != action.obj.uid or found.terminating:
                raise Outdated(f"{action.kind} {action.obj.key} has been deleted")
            if action.same_spec and found.metadata.generation != action.obj.metadata.generation:
                raise Outdated(f"{action.kind} {action.obj.key} has been edited")
        elif isinstance(action, ConfirmCurrent):
            found = await LiveReader(self._client).get(Source(action.kind, Object), action.key)
            if (found and found.version) != (action.cached and action.cached.version):
                raise Outdated(f"the cache lags behind {action.kind} {action.key}")
        elif isinstance(action, ConfirmValid):
            await self._confirm_valid(action.create)
        elif isinstance(action, Batch):
            size = 1 if action.slow_start else len(action.writes)
            remaining, large = action.writes, len(action.writes) > _BULK_WRITES
            self.is_bulk |= large
            gives_way_at = time.monotonic() + _BULK_SECONDS if large else math.inf
            while remaining:
                await self._write_together(remaining[:size], gives_way_at)
                remaining, size = remaining[size:], 2 * size
        else:
            await self.write(action)

    async def _confirm_valid(self, create: Create) -> None:
        try:
            await self._client.write(*dry_run_of(create))
        except ApiError as error:
            if error.code in (400, 422):
                self._announce(create.announce.failure, str(error))
                raise WriteFailed(create, error) from None
            if error.code not in (403, 404, 409):
                raise

    async def _write_together(self, writes: Sequence[Write], gives_way_at: float) -> None:
        errors: list[Exception] = []
        giving_way = False

        async def attempt(write: Write) -> None:
            nonlocal giving_way
            giving_way |= time.monotonic() > gives_way_at and self._executor.others_wait()
            try:
                if not giving_way:
                    await self.write(write)
            except (WriteFailed, Outdated, _NamespaceTerminating) as error:
                errors.append(error)

        await for_each(writes, attempt, _AT_ONCE)
        if errors:
            raise next((error for error in errors if isinstance(error, WriteFailed)), errors[0])
        if giving_way:
            raise GaveWay

    async def _create(self, create: Create) -> bytes:
        metadata = create.body["metadata"]
        prefix = Key(metadata.get("namespace", ""), metadata.get("generateName", ""))
        name = metadata.get("name") or self._name_for(create.kind, prefix)
        key = Key(prefix.namespace, name)
        named = replace(create, body={**create.body, "metadata": {**metadata, "name": name}})
        name_is_spent = bool(metadata.get("name"))
        try:
            reply = await self._send(named, key)
            name_is_spent = True
        except WriteFailed as failed:
            error = failed.error
            name_is_spent |= error.reason == "AlreadyExists" or error.namespace_terminating
            if error.namespace_terminating:
                raise _NamespaceTerminating from None
            if error.may_have_applied or error.reason == "AlreadyExists":
                self._expect(create.kind, key, None)
            if error.code == 409 or error.says_absent(key.namespace):
                raise Outdated(str(failed)) from None
            self._announce(create.announce.failure, str(error))
            raise
        finally:
            if not name_is_spent:
                self._remember([_Unconfirmed(create.kind, prefix, name)])
        self._expect(create.kind, key, receipts.at_version(decoder(Object)(reply).version))
        self._announce(create.announce.success, name)
        return reply

    async def _send(self, write: Write, key: Key) -> bytes:
        reply_as = AS_METADATA if isinstance(write, Create) else AS_WHOLE
        try:
            reply = await self._client.write(*request_for(write, key), accept=reply_as)
        except ApiError as error:
            shown = without_quotations(error) if write.kind == SECRET else error
            raise WriteFailed(write, shown) from None
        finally:
            self.progressed_at = time.monotonic()
        if log.isEnabledFor(logging.DEBUG):
            done = f"{VERBS[type(write)]} {write.kind} {key}"
            log_about(logging.DEBUG, self._executor.controller, self.subject, done)
        return reply

    def _expect(self, kind: Kind, key: Key, condition: Condition | None) -> None:
        for feed in self._executor.feeds_of(kind):
            if feed.store.source.namespace in ("", key.namespace):
                self.receipts.append(Receipt(feed, key, condition))

    def _announce(self, event: Event | None, detail: str) -> None:
        if event is not None:
            self._executor.recorder.record(replace(event, message=event.message + detail))

    def _is_cached(self, lost: _Unconfirmed) -> bool:
        key = Key(lost.prefix.namespace, lost.name)
        return any(feed.store.get(key) for feed in self._executor.feeds_of(lost.kind))

    def _name_for(self, kind: Kind, prefix: Key) -> str:
        for lost in self._names_to_reuse:
            if (lost.kind, lost.prefix) == (kind, prefix):
                self._names_to_reuse.remove(lost)
                return lost.name
        return _generate_name(prefix.name)

    def _remember(self, lost: Sequence[_Unconfirmed]) -> None:
        if lost:
            self._executor.unconfirmed.setdefault(self._key, []).extend(lost)


def _generate_name(prefix: str) -> str:
    suffix = "".join(random.choices(_SUFFIX_LETTERS, k=_SUFFIX_LENGTH))
    return prefix[: _LONGEST_NAME - _SUFFIX_LENGTH] + suffix
