"""Connects the replica plan to the cache, for any kind of owner."""

from functools import partial

from trimtab.model.kinds import NODE, POD, Kind
from trimtab.model.nodes import NODES
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, Permission, allow
from trimtab.model.pods import PODS
from trimtab.model.view import BY_LABEL, BY_OWNER, BY_SELECTOR, Source
from trimtab.runtime.controller import Planner, Wiring
from trimtab.shared.claims import owners_touched
from trimtab.shared.quotas import WATCH_QUOTAS, retry_when_quotas_change
from trimtab.shared.replicas.plan import Owner, View, plan


def wire_replicas(source: Source[Owner], wiring: Wiring[Key]) -> Planner[Key]:
    owners = wiring.subject(source, BY_OWNER, BY_SELECTOR)
    pods = wiring.read(PODS, BY_OWNER, BY_LABEL)
    wiring.on_change(PODS, partial(owners_touched, source.kind, owners), at_start=False)
    retry_when_quotas_change(wiring)
    options = wiring.options
    nodes = wiring.read(NODES) if options.spread_on_scale_down else None
    return partial(plan, View(source.kind, owners, pods, nodes, options.slow_down_on_rejection))


def replica_permissions(kind: Kind) -> list[Permission]:
    return [
        allow(kind, "get", "list", "watch"),
        allow(kind, "update", subresource="status"),
        allow(POD, "list", "watch", "create", "patch", "delete"),
        allow(kind, "update", subresource="finalizers"),
        allow(NODE, "list", "watch"),
        POST_EVENTS,
        WATCH_QUOTAS,
    ]
