"""The shell around the plan: it follows every kind, and asks the server what the plan needs."""

import logging
from functools import partial

from trimtab.controllers.garbage_collector import plan
from trimtab.controllers.garbage_collector.census import Census, Count
from trimtab.controllers.garbage_collector.graph import Graph, Node
from trimtab.controllers.garbage_collector.owners import Owners, Unresolvable
from trimtab.model.actions import Action, Batch, Event, Plan, remove_finalizer
from trimtab.model.kinds import Kind
from trimtab.model.objects import Object
from trimtab.model.served import Served
from trimtab.runtime.controller import Following, Wiring
from trimtab.runtime.executor import Turn
from trimtab.runtime.logs import log_about

_RECOUNT_AFTER = 1.0
_UNTIL_SYNCED = 0.5
# For an owner that no feed shows, and so no feed may report as deleted.
_RECHECK_AFTER = 10.0


def collected_kinds(served: Served) -> list[Kind]:
    return [kind for kind in served.supporting("list", "watch", "delete") if not kind.is_event]


class Collector:
    """Its keys are UIDs."""

    def __init__(self, wiring: Wiring[str]) -> None:
        self._wiring = wiring
        self._graph = Graph()
        self._followed: dict[Kind, Following[Object]] = {}
        self._served = Served()
        self._owners = Owners(self._graph, wiring.live, wiring.discovery)
        self._census = Census(wiring.live, wiring.discovery, collected_kinds, wiring.queue.add)
        self._unresolved: set[str] = set()
        self._started = False
        wiring.discovery.subscribe(wiring.name, self._follow_served_kinds)
        wiring.on_resync(self._unsettled)
        wiring.describe = self._describe
        wiring.spawn("census", self._census.run())
        wiring.prepare(self._start())

    async def reconcile(self, uid: str, _turn: Turn) -> Plan:
        if (node := self._graph.get(uid)) is None or plan.looks_settled(self._graph, node.obj):
            return Plan()
        if not self._followed[node.kind].feed.store.synced.is_set():
            return Plan(wake_after=_UNTIL_SYNCED)
        if (finalizer := plan.waits_for(node.obj)) is None:
            return await self._collect(node)
        if finalizer == plan.ORPHAN:
            return self._orphan(node)
        return self._finish_foreground(node)

    async def _collect(self, node: Node) -> Plan:
        obj = node.obj
        actions: list[Action] = []
        states = {}
        unwatched = False
        for reference in obj.metadata.owner_references:
            known = self._graph.get(reference.uid)
            if known is not None and not plan.may_own(known.obj, obj):
                message = f"the owner {reference.kind} {reference.name} is in another namespace"
                actions.append(Event(*node, "OwnerRefInvalidNamespace", message, warning=True))
            try:
                states[reference] = await self._owners.state(obj, reference)
            except Unresolvable as reason:
                if obj.uid not in self._unresolved:
                    self._unresolved.add(obj.uid)
                    message = f"is kept, since its owner cannot be checked: {reason}"
                    log_about(logging.WARNING, self._wiring.name, node.address, message)
                return Plan(actions)
            unwatched |= known is None and states[reference] is plan.Owner.ALIVE
        if write := plan.plan_dependent(node, states, self._graph):
            actions.append(write)
        return Plan(actions, wake_after=_RECHECK_AFTER if unwatched else None)

    def _orphan(self, node: Node) -> Plan:
        dependents = list(self._graph.dependents(node.obj.uid))
        count = None if dependents else self._census.take(node.obj)
        if dependents := dependents or (count.dependents if count else []):
            # Woken in case the feeds that would report these patches are the ones that lag.
            return Plan([Batch(plan.plan_orphaning(node, dependents))], None, _RECOUNT_AFTER)
        if count is not None and count.unlistable and count.given_up:
            self._owners.orphaned_blindly.add(node.obj.uid)
        return self._release(node, plan.ORPHAN, count)

    def _finish_foreground(self, node: Node) -> Plan:
        owner = node.obj
        if any(plan.blocks(obj, owner) for _, obj in self._graph.dependents(owner.uid)):
            write = plan.plan_foreground(node, self._graph)
            return Plan([write] if write else [])
        count = self._census.take(owner)
        if count is not None and any(plan.blocks(obj, owner) for _, obj in count.dependents):
            return Plan(wake_after=_RECOUNT_AFTER)
        return self._release(node, plan.FOREGROUND, count)

    def _release(self, node: Node, finalizer: str, count: Count | None) -> Plan:
        if count is None:
            return Plan()
        release = remove_finalizer(*node, finalizer)
        if not count.unlistable:
            return Plan([release])
        outcome = "is removed without them" if count.given_up else "stays for now"
        message = (
            f"Cannot look for dependents in {', '.join(count.unlistable)}: "
            f"the finalizer {finalizer} {outcome}"
        )
        warning = Event(*node, "DependentsUnconfirmed", message, warning=True)
        return Plan([warning, release]) if count.given_up else Plan([warning], None, _RECOUNT_AFTER)

    def _changed(self, kind: Kind, old: Object | None, new: Object | None) -> None:
        if new is not None:
            self._graph.put(Node(kind, new))
        elif old is not None:
            self._forget(kind, old.uid)
            if self._graph.has_dependents(old.uid):
                self._owners.seen_deleted.add(old.uid)
        if self._started:
            for uid in plan.touched(self._graph, old, new):
                self._wiring.queue.add(uid)

    def _forget(self, kind: Kind, uid: str) -> None:
        if (node := self._graph.get(uid)) is not None and node.kind == kind:
            self._graph.remove(uid)
            self._census.forget(uid)
            self._unresolved.discard(uid)

    def _follow_served_kinds(self) -> None:
        served = self._wiring.discovery.served
        if served is self._served:
            return
        self._served = served
        wanted = set(collected_kinds(served))
        # A kind whose API is down has not been removed.
        removed = [k for k in self._followed.keys() - wanted if k.api_version not in served.failed]
        for kind in removed:
            following = self._followed.pop(kind)
            for obj in following.feed.store:
                self._forget(kind, obj.uid)
            following.stop()
        for kind in sorted(wanted - self._followed.keys()):
            self._followed[kind] = self._wiring.follow(kind, partial(self._changed, kind))
        if self._started:
            for uid in self._unsettled() if removed else self._unresolved:
                self._wiring.queue.add(uid)

    async def _start(self) -> None:
        """Waits for the first lists, or every pod's owner would be looked up on the server."""
        await self._wiring.discovery.known.wait()
        await self._wiring.await_first_lists()
        self._started = True
        for uid in self._unsettled():
            self._wiring.queue.add(uid)

    def _unsettled(self) -> list[str]:
        return [obj.uid for _, obj in self._graph if not plan.looks_settled(self._graph, obj)]

    def _describe(self, uid: str) -> str:
        node = self._graph.get(uid)
        return str(node.address) if node else uid
