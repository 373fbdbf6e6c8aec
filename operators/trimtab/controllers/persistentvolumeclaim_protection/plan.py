"""Decides on the finalizers of one namespace's claims."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from trimtab.model.actions import Batch, Plan
from trimtab.model.kinds import VOLUME_CLAIM
from trimtab.model.objects import Key
from trimtab.model.pods import Pod
from trimtab.model.view import Index, Reader
from trimtab.model.volumes import (
    CLAIM_PROTECTION,
    PODS_BY_CLAIM,
    Claim,
    claim_key,
    claim_keys,
    is_made_for,
)
from trimtab.shared.storage_protection import lacks, let_go, protect, waits_for

# A pod that only the server showed may come and go within a gap of the watch.
_ASK_AGAIN_AFTER = 5.0


def namespace_if_due(claim: Claim) -> list[str]:
    due = lacks(claim, CLAIM_PROTECTION) or waits_for(claim, CLAIM_PROTECTION)
    return [claim.metadata.namespace] if due else []


DUE_BY_NAMESPACE = Index[Claim]("protection due", namespace_if_due)


def uses(pod: Pod, claim: Claim) -> bool:
    """A finished pod counts. An unscheduled one does not: it cannot start on a deleted claim."""
    # An ephemeral claim can hold up its pod's deletion, so it must not wait for the very end.
    stopped = pod.terminating and pod.metadata.deletion_grace_period_seconds == 0
    owns = not stopped and is_made_for(claim, pod)
    return bool(pod.spec.node_name) and any(
        claim_key(pod, volume) == claim.key
        for volume in pod.spec.volumes
        if volume.persistent_volume_claim is not None or (owns and volume.ephemeral is not None)
    )


def freed_by(claims: Reader[Claim], old: Pod | None, new: Pod | None) -> Sequence[str]:
    if old is not None and (new is None or new.terminating):
        for key in claim_keys(old):
            if (claim := claims.get(key)) and claim.terminating:
                return (key.namespace,)
    return ()


def seemingly_unused(due: Iterable[Claim], cached: Reader[Pod]) -> list[Claim]:
    return [
        claim
        for claim in due
        if claim.terminating
        and not any(uses(pod, claim) for pod in cached.find(PODS_BY_CLAIM, claim.key))
    ]


def plan(due: Iterable[Claim], unused: Sequence[Claim], live: Iterable[Pod]) -> Plan:
    users = defaultdict[Key, list[Pod]](list)
    for pod in live:
        for key in claim_keys(pod):
            users[key].append(pod)
    free = [claim for claim in unused if not any(uses(pod, claim) for pod in users[claim.key])]
    writes = [protect(VOLUME_CLAIM, c, CLAIM_PROTECTION) for c in due if not c.terminating]
    writes += [let_go(VOLUME_CLAIM, claim, CLAIM_PROTECTION) for claim in free]
    wake_after = _ASK_AGAIN_AFTER if len(free) < len(unused) else None
    return Plan([Batch(writes)] if writes else [], wake_after=wake_after)
