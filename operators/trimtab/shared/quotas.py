"""Ends a key's back-off when a quota of its namespace changes."""

from trimtab.model.kinds import RESOURCE_QUOTA
from trimtab.model.objects import Key, Object
from trimtab.model.permissions import allow
from trimtab.model.quotas import QUOTAS
from trimtab.runtime.controller import Wiring

WATCH_QUOTAS = allow(RESOURCE_QUOTA, "list", "watch")

# The server's admission has a cache of its own, which may hear of the change after we do.
_AGAIN_AFTER = 0.5


def retry_when_quotas_change(wiring: Wiring[Key]) -> None:
    """For a controller that creates what a quota may refuse. It must declare WATCH_QUOTAS."""

    def failing(old: Object | None, new: Object | None) -> list[Key]:
        namespaces = {quota.metadata.namespace for quota in (old, new) if quota}
        return [key for key in wiring.queue.failing if key.namespace in namespaces]

    if wiring.options.retry_on_quota_change:
        wiring.on_change(QUOTAS, failing)
        wiring.on_change(QUOTAS, failing, _AGAIN_AFTER)
