"""Connects an owner of pods and revisions to the cache."""

from functools import partial

from trimtab.model.kinds import CONTROLLER_REVISION, POD, Kind
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, Permission, allow
from trimtab.model.pods import PODS, Pod
from trimtab.model.revisions import REVISIONS, Revision
from trimtab.model.view import BY_LABEL, BY_OWNER, Reader
from trimtab.runtime.controller import Wiring
from trimtab.shared.claims import owners_touched
from trimtab.shared.quotas import WATCH_QUOTAS, retry_when_quotas_change
from trimtab.shared.revisions.history import Owner


def wire_dependents(
    wiring: Wiring[Key], kind: Kind, owners: Reader[Owner]
) -> tuple[Reader[Pod], Reader[Revision]]:
    """The owners need BY_SELECTOR."""
    wiring.on_change(PODS, partial(owners_touched, kind, owners), at_start=False)
    wiring.on_change(REVISIONS, partial(owners_touched, kind, owners))
    retry_when_quotas_change(wiring)
    return wiring.read(PODS, BY_OWNER, BY_LABEL), wiring.read(REVISIONS, BY_OWNER, BY_LABEL)


def owner_permissions(kind: Kind) -> list[Permission]:
    return [
        allow(kind, "get", "list", "watch"),
        allow(kind, "update", subresource="status"),
        allow(kind, "update", subresource="finalizers"),
        allow(POD, "list", "watch", "create", "patch", "delete"),
        allow(CONTROLLER_REVISION, "list", "watch", "create", "patch", "delete"),
        POST_EVENTS,
        WATCH_QUOTAS,
    ]
