"""The shell around the plans. A policy is reviewed under its own key, and each object that needs
something has a key to itself, so that one that fails holds up no other.
"""

import math
import time
from datetime import UTC, datetime

from trimtab.controllers.finalizerpolicy.checks import Rights, Trial
from trimtab.controllers.finalizerpolicy.plan import Case, plan
from trimtab.controllers.finalizerpolicy.review import Review
from trimtab.controllers.finalizerpolicy.watches import Memory, Target, Watches, Work
from trimtab.model.actions import Create, Plan
from trimtab.model.objects import Key, Object
from trimtab.model.view import Source
from trimtab.runtime.controller import Wiring
from trimtab.runtime.executor import Outdated, Turn, Unfinished, WriteFailed
from trimtab.shared.protection import own_namespaces

_UNTIL_SYNCED = 1.0
_LONGEST_REQUEST = 60.0
"""The server's own limit, after which a write whose reply was lost can no longer land."""


class Keeper:
    def __init__(self, wiring: Wiring[Work]) -> None:
        self._wiring = wiring
        self._watches = Watches(wiring)
        self._rights = Rights(wiring.client)
        self._exempt = own_namespaces(wiring.options)

    async def reconcile(self, work: Work, turn: Turn) -> Plan:
        if isinstance(work, Target):
            return await self._serve(work, turn)
        return await self._review(work)

    async def _review(self, key: Key) -> Plan:
        watches = self._watches
        policy, memory = watches.policies.get(key), watches.memories.get(key)
        if memory is not None and (policy is None or policy.uid != memory.uid):
            watches.follow(memory, ())
            del watches.memories[key]
        if policy is None or not self._wiring.discovery.known.is_set():
            return Plan()
        watches.memories.setdefault(key, Memory(policy.uid, Trial(self._wiring.client)))
        return await Review(self._wiring, watches, self._rights, self._exempt, policy).run()

    async def _serve(self, target: Target, turn: Turn) -> Plan:
        watches = self._watches
        if (reviewed := watches.reviewed(target.policy)) is None:
            return Plan()
        (policy, stance), memory = reviewed, watches.memories[target.policy]
        store = watches.feed(target.kind).store if target.kind in stance.usable else None
        obj = None if store is None else store.get(target.key)
        case = None if obj is None else Case(policy, stance, target.kind, obj)
        watches.note_job(target, case)
        if store is None or case is None:
            memory.errors.pop(target, None)
            memory.marking.pop(target, None)
            return Plan()
        jobs = watches.job_feed_of(policy) if case.awaits_cleanup else None
        if not store.synced.is_set() or (jobs is not None and not jobs.store.synced.is_set()):
            return Plan(wake_after=_UNTIL_SYNCED)
        planned = plan(case, watches.job_of(case), datetime.now(UTC))
        try:
            await self._carry_out(planned, case, target, turn)
        except (WriteFailed, Unfinished) as failed:
            memory.errors[target] = str(failed)
            if isinstance(failed, WriteFailed) and failed.error.code == 403:
                self._rights.doubt(failed.write.kind)
            raise
        finally:
            watches.review_soon(target.policy)
        memory.errors.pop(target, None)
        return Plan(wake_after=planned.wake_after)

    async def _carry_out(self, planned: Plan, case: Case, target: Target, turn: Turn) -> None:
        if case.needs_mark:
            await self._mark(planned, case, target, turn)
        elif any(isinstance(action, Create) for action in planned.actions):
            await self._start_job(planned, case, turn)
        else:
            await turn.carry_out(planned)

    async def _mark(self, planned: Plan, case: Case, target: Target, turn: Turn) -> None:
        """Until this is settled, the policy keeps the kind in its record."""
        marking = self._watches.memories[target.policy].marking
        marking[target] = case.obj.version, math.inf
        in_doubt = False
        try:
            await turn.carry_out(planned)
        except WriteFailed as failed:
            in_doubt = failed.error.may_have_applied
            raise
        finally:
            marking.pop(target, None)
            if in_doubt:
                marking[target] = case.obj.version, time.monotonic() + _LONGEST_REQUEST

    async def _start_job(self, planned: Plan, case: Case, turn: Turn) -> None:
        # A cleanup destroys things. The cache may not show that somebody has let the object go.
        live = await self._wiring.live.get(Source(case.kind, Object), case.obj.key)
        if live is None or live.uid != case.obj.uid:
            raise Outdated(f"{case} is gone")
        if not Case(case.policy, case.stance, case.kind, live).awaits_cleanup:
            raise Outdated(f"{case} has been released")
        # The executor takes a namespace that is going, or gone, for routine. Here it is a fault.
        try:
            await turn.carry_out(planned)
        except Outdated as outdated:
            if turn.receipts:
                raise
            raise Unfinished(str(outdated)) from None
        if not turn.receipts:
            raise Unfinished("cannot create the Job: its namespace is being deleted")
