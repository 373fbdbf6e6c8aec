"""Decides a StatefulSet's next step. The same plan serves any kind of the same shape."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from trimtab.controllers.statefulset.members import ordinal_in
from trimtab.controllers.statefulset.steps import (
    Members,
    Steps,
    first_to_update,
    next_steps,
    revision_of,
)
from trimtab.controllers.statefulset.writes import Writes
from trimtab.model.actions import (
    Action,
    Batch,
    ConfirmAlive,
    Delete,
    Event,
    Plan,
    Update,
    update_status,
)
from trimtab.model.kinds import POD, Kind
from trimtab.model.objects import Json, Key, Whole
from trimtab.model.pods import Pod
from trimtab.model.revisions import Revision
from trimtab.model.statefulsets import StatefulSet
from trimtab.model.view import Reader
from trimtab.shared.claims import claim
from trimtab.shared.revisions.encoding import through_floats
from trimtab.shared.revisions.history import History, discard, history_of

HASH = "controller.kubernetes.io/hash"


@dataclass(frozen=True)
class View:
    kind: Kind
    sets: Reader[StatefulSet]
    pods: Reader[Pod]
    revisions: Reader[Revision]
    claims: Reader[Whole]


@dataclass(frozen=True)
class _Version:
    revision: str
    template: Json


def plan(view: View, key: Key, now: datetime) -> Plan:
    if (owner := view.sets.get(key)) is None:
        return Plan()

    def ordinal_of(pod: Pod) -> int | None:
        return ordinal_in(owner, pod.metadata.name)

    claimed = claim(
        view.kind,
        owner,
        owner.selector,
        POD,
        view.pods,
        belongs=lambda p: ordinal_of(p) is not None,
    )
    if claimed.actions:
        return Plan(claimed.actions)
    numbered = {n: pod for pod in claimed.objects if (n := ordinal_of(pod)) is not None}
    members = Members(owner, dict(sorted(numbered.items())), now)
    if owner.terminating:
        names = owner.status.current_revision, owner.status.update_revision
        return Plan(status=lambda _: _status(view.kind, members, *names))
    template = owner.body()["spec"]["template"]
    history = history_of(view.kind, owner, through_floats(template), view.revisions, HASH)
    if isinstance(history, Plan):
        return history
    update = _Version(history.latest.metadata.name, template)
    current = _current(owner, history) or update
    writes = Writes(view.kind, owner, view.pods, view.claims)
    actions = [*_advance(writes, members, current, update)]
    actions += _prune(members, history, current.revision)
    if not all(isinstance(action, Event) for action in actions):
        actions.insert(0, ConfirmAlive(view.kind, owner, same_spec=True))
    return Plan(
        actions,
        lambda _: _status(view.kind, members, current.revision, update.revision),
        min(filter(None, map(members.until_available, claimed.objects)), default=None),
    )


def _current(owner: StatefulSet, history: History) -> _Version | None:
    for each in history.earlier:
        if each.metadata.name == owner.status.current_revision and (template := each.template()):
            return _Version(each.metadata.name, template)
    return None


def _advance(
    writes: Writes, members: Members, current: _Version, update: _Version
) -> Iterator[Action]:
    steps, pods = next_steps(members, update.revision), members.pods
    obstacles = {ordinal: found for ordinal in steps.missing if (found := writes.obstacle(ordinal))}
    if obstacles:
        # A set that cannot be completed gives up no pod that runs.
        yield obstacles[min(obstacles)]
        steps = Steps([n for n in steps.missing if n not in obstacles], steps.finished)
    # First, so that no deletion takes a claim along that should stay, or leaves one that should go.
    for ordinal, pod in pods.items():
        yield from writes.apply_retention(ordinal, pod, steps.may_shrink)
    yield from _delete(writes, members, steps.finished)
    for ordinal, pod in pods.items():
        if ordinal in members.owner.ordinals:
            yield from writes.repair_identity(ordinal, pod)
            if pod.status.phase == "Pending" and not pod.terminating:
                yield from writes.create_claims(ordinal)
    boundary = first_to_update(members, current.revision)
    lacking = {n: [*writes.create_claims(n)] for n in steps.missing}
    # A refused claim ends the plan, and must not hold up the pods that have theirs.
    for ordinals in _in_rounds(sorted(lacking, key=lambda n: len(lacking[n]))):
        yield Batch([create for n in ordinals for create in lacking[n]])
        versions = {n: current if n < boundary else update for n in ordinals}
        yield Batch([writes.create_pod(n, v.template, v.revision) for n, v in versions.items()])
    yield from _delete(writes, members, steps.surplus)
    yield from _delete(writes, members, steps.outdated)


def _in_rounds(ordinals: Sequence[int]) -> Iterator[Sequence[int]]:
    """Of 1, 2, 4..., so that few disks are claimed for pods that the server will refuse."""
    size = 1
    while ordinals:
        yield ordinals[:size]
        ordinals, size = ordinals[size:], 2 * size


def _delete(writes: Writes, members: Members, ordinals: Sequence[int]) -> Iterator[Batch]:
    pods = (members.pods[ordinal] for ordinal in ordinals)
    if deletes := [writes.delete_pod(pod) for pod in pods if not pod.terminating]:
        yield Batch(deletes)


def _prune(members: Members, history: History, current_revision: str) -> list[Delete]:
    in_use = {current_revision, *map(revision_of, members.pods.values())}
    unused = [each for each in history.earlier if each.metadata.name not in in_use]
    limit = members.owner.spec.revision_history_limit
    # The server accepts a negative limit here, and stock then keeps everything.
    return discard(unused[: max(len(unused) - limit, 0)] if limit >= 0 else ())


def _status(kind: Kind, members: Members, current: str, update: str) -> Update | None:
    owner, pods = members.owner, members.pods.values()
    ready = [pod for pod in pods if pod.ready and pod.status.phase == "Running"]
    updated = members.count_at(update)
    if owner.rolls and updated == len(ready) == len(pods) == owner.spec.replicas:
        current = update
    fields = {
        "observedGeneration": owner.metadata.generation,
        "replicas": len(pods),
        "readyReplicas": len(ready),
        "availableReplicas": sum(members.until_available(pod) == 0 for pod in ready),
        "currentReplicas": members.count_at(current),
        "updatedReplicas": updated,
        "currentRevision": current,
        "updateRevision": update,
        "collisionCount": owner.status.collision_count,
    }
    return update_status(kind, owner, fields)
