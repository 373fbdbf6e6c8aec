"""A controller's workers: each takes a key, gets its plan, applies it, and retries on failure."""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from trimtab.config import catalog
from trimtab.model.actions import Plan
from trimtab.model.objects import Key
from trimtab.runtime.budget import Budget, OverBudget, let_the_loop_breathe
from trimtab.runtime.cache.indexer import Indexer, Unreadable
from trimtab.runtime.client.fence import FenceClosed
from trimtab.runtime.client.live import LiveReader
from trimtab.runtime.client.rest import ApiError, Permit, RateLimit
from trimtab.runtime.controller.context import Context
from trimtab.runtime.controller.controller import Controller
from trimtab.runtime.controller.declaration import Declaration
from trimtab.runtime.controller.dry_run import DryWriter, Proposals
from trimtab.runtime.controller.events import Recorder
from trimtab.runtime.controller.expectations import Expectation
from trimtab.runtime.controller.set_aside import SetAside
from trimtab.runtime.controller.writer import (
    GaveWay,
    StaleCache,
    Unfinished,
    WriteFailed,
    Writer,
    WriterState,
)
from trimtab.runtime.observe import metrics
from trimtab.runtime.observe.logs import log_about
from trimtab.runtime.services import Services

_STATUS_WHILE_HELD_EVERY = 1.0
_LOOK_AGAIN_AFTER = 2.0
# A conflict is routine. This many in a row is not.
_CONFLICTS_WORTH_A_WARNING = 12


class Workers:
    def __init__(self, declaration: Declaration, services: Services) -> None:
        self.name = declaration.name
        self._declaration = declaration
        self._services = services
        self.controller = Controller(declaration, services)
        self._queue = self.controller.queue
        self._workers = asyncio.Semaphore(declaration.workers(services.options))
        options = services.options
        client = self.controller.client
        # Events have an allowance of their own, so that they never slow down the work.
        limit = RateLimit(options.kube_api_qps, options.kube_api_burst)
        self.recorder = Recorder(
            replace(client, limit=limit, permit=Permit(services.fence, services.fence.check)),
            catalog.stock_names(self.name).event_source,
            lambda: any(writer.is_bulk for writer in self._active),
            lambda kind: (informer.indexer for informer in self.controller.informers_of(kind)),
        )
        # A dry run's batch that gave way would start from the beginning again.
        others_wait = (lambda: False) if options.dry_run else self._queue.has_urgent_keys
        self._writer_state = WriterState(
            self.name,
            client,
            self.recorder.record,
            self.controller.informers_of,
            others_wait,
            declaration.catch_up,
        )
        self._new_writer = DryWriter if options.dry_run else Writer
        self._proposals = Proposals(self.name, self._queue, options.dry_run_delay)
        if not declaration.is_users:
            Budget.install()
        self._set_aside = SetAside(self.name, self.controller.required)
        self._active: set[Writer] = set()
        self._results = {
            result: metrics.RECONCILES.labels(self.name, result)
            for result in ("success", "conflict", "refused", "error", "interrupted")
        }
        self._reconcile_time = metrics.RECONCILE_TIME.labels(self.name)
        metrics.ACTIVE_WORKERS.labels(self.name).set_function(lambda: len(self._active))

    @property
    def stalled_for(self) -> float:
        """The longest that any reconcile under way has gone without finishing a write."""
        return max((time.monotonic() - writer.progressed_at for writer in self._active), default=0)

    def start(self) -> None:
        self.controller.spawn("queue", self._hand_out_keys())
        if not self._services.options.dry_run:
            self.controller.spawn("events", self.recorder.run())
        self.controller.spawn("resync", self._resync())

    @property
    def _may_plan(self) -> bool:
        return self._services.fence.is_open and not self._awaited()

    def _awaited(self) -> list[Indexer[Any]]:
        stale = [i.indexer for i in self.controller.required if not i.indexer.synced.is_set()]
        forbidden = self._forbidden_namespaces() if stale else ()
        return [each for each in stale if each.source.namespace not in forbidden]

    def _forbidden_namespaces(self) -> set[str]:
        """A deleted namespace takes its Roles along. That must not stop the work in the others."""
        served = {each.source.namespace for each in self.controller.subjects}
        forbidden = {i.indexer.source.namespace for i in self.controller.required if i.is_forbidden}
        return forbidden & served if served - forbidden and "" not in served else set()

    async def _wait_until_may_plan(self) -> None:
        while not self._may_plan:
            await self._services.fence.wait_open()
            for indexer in self._awaited()[:1]:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_AGAIN_AFTER):  # It may become forbidden.
                        await indexer.synced.wait()

    def _wait_of(self, key: Hashable) -> float:
        if self._declaration.is_users and isinstance(key, Key):
            return _LOOK_AGAIN_AFTER if key.namespace in self._forbidden_namespaces() else 0
        return self._set_aside.wait_of(key)

    async def wait_until_running(self) -> None:
        if self.controller.preparations:
            await asyncio.wait(self.controller.preparations)
        await self._wait_until_may_plan()

    async def _hand_out_keys(self) -> NoReturn:
        await self.wait_until_running()
        while True:
            await self._workers.acquire()
            key = await self._queue.get()
            self.controller.spawn(str(key), self._process(key))

    async def _process(self, key: Hashable) -> None:
        await let_the_loop_breathe()
        await self._wait_until_may_plan()
        if wait := self._wait_of(key):
            self._queue.add_after(key, wait)
            self._workers.release()
            self._queue.done(key)
            return
        permit = Permit(self._services.fence, partial(self._check, self._services.fence.term))
        writer = self._new_writer(self._writer_state, key, self.controller.describe(key), permit)
        self._active.add(writer)
        with self._reconcile_time.time():
            result = await self._attempt(key, writer)
        self._results[result].inc()
        self._active.remove(writer)
        self._workers.release()
        # The key stays out of the queue, without taking up a worker.
        await self._hold(key, writer)
        if isinstance(writer, DryWriter):
            await self._proposals.review(key, writer, complete=result == "success")
        self._queue.done(key, writer.is_bulk)

    def _check(self, term: int) -> None:
        fence = self._services.fence
        # An author's function is not cut off halfway just because a store is being listed.
        may_write = fence.is_open if self._declaration.is_users else self._may_plan
        if not may_write or fence.term != term:
            raise FenceClosed("this replica may no longer reconcile")

    async def _attempt(self, key: Hashable, writer: Writer) -> str:
        try:
            plan = await self._plan(key, writer)
            if plan.requeue_after is not None:
                self._queue.add_after(key, plan.requeue_after)
            await writer.apply(plan)
        except OverBudget:
            self._put_aside(key, writer)
        except (FenceClosed, GaveWay):
            self._queue.add(key)
            return "interrupted"
        except StaleCache as error:
            routine = self._queue.retry(key) < _CONFLICTS_WORTH_A_WARNING
            log_about(
                logging.DEBUG if routine else logging.WARNING, self.name, writer.subject, str(error)
            )
            return "conflict"
        except (WriteFailed, Unfinished, Unreadable, ApiError) as error:
            self._queue.retry(key)
            log_about(logging.WARNING, self.name, writer.subject, f"{error}; will retry")
            if isinstance(error, WriteFailed) and writer.only_template_refused(error):
                return "refused"
        except Exception as error:
            first = self._queue.retry(key) == 1
            message = f"cannot reconcile: {error!r}; will retry"
            log_about(logging.ERROR, self.name, writer.subject, message, error if first else None)
        else:
            self._queue.succeeded(key)
            return "success"
        return "error"

    async def _plan(self, key: Hashable, writer: Writer) -> Plan:
        context = Context(self.controller, self.controller.state, writer)
        reconciling = self._declaration.reconcile(key, context)
        if self._declaration.is_users:
            return await reconciling
        budget = Budget(self._services.options.plan_budget)
        try:
            plan = await budget.run(reconciling)
        finally:
            self._set_aside.charge(key, budget.longest)
        self._set_aside.discard(key)
        if (status := plan.status) is None:
            return plan
        return replace(plan, status=lambda failure: budget.call(status, failure))

    def _put_aside(self, key: Hashable, writer: Writer) -> None:
        delay = self._set_aside.add(key)
        self._queue.add_after(key, delay)
        message = (
            f"took more than {self._services.options.plan_budget:g} s to plan (--plan-budget), "
            "and is set aside until it is edited; it is also tried again now and then"
        )
        log_about(logging.WARNING, self.name, writer.subject, message)
        if event := self._set_aside.event_for(key, f"This object {message}"):
            self.recorder.record(event)

    async def _hold(self, key: Hashable, writer: Writer) -> None:
        """Returns when the stores show the key's writes. Until then only the status may change."""
        while unseen := [
            expectation for expectation in writer.expectations if not expectation.shown()
        ]:
            writer.expectations = unseen
            if not (self._declaration.status_while_waiting and writer.has_status):
                await self._wait_for(unseen)
                continue
            shown = self.controller.spawn(f"hold {key}", self._wait_for(list(unseen)))
            while not (await asyncio.wait([shown], timeout=_STATUS_WHILE_HELD_EVERY))[0]:
                await self._write_status_only(key, writer)

    async def _wait_for(self, expectations: list[Expectation]) -> None:
        live = LiveReader(self._services.client)
        for expectation in expectations:
            await expectation.wait(live)

    async def _write_status_only(self, key: Hashable, writer: Writer) -> None:
        if not self._may_plan:
            return
        # Whatever goes wrong here goes wrong again in the next full reconcile, which reports it.
        with contextlib.suppress(Exception, OverBudget):
            if not self._set_aside.wait_of(key):
                await writer.write_status(await self._plan(key, writer))

    async def _resync(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._services.options.min_resync_period * random.uniform(1, 2))
            self.controller.resync()
