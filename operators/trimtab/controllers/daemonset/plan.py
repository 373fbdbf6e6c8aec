"""Decides a DaemonSet's next step. The same plan serves any kind of the same shape."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from trimtab.controllers.daemonset.backoff import Backoff
from trimtab.controllers.daemonset.fleet import (
    GENERATION,
    Fleet,
    has_generation_of,
    hash_on,
    posts_of,
)
from trimtab.controllers.daemonset.placement import node_of, spec_for
from trimtab.controllers.daemonset.steps import next_steps
from trimtab.model.actions import (
    Action,
    Batch,
    ConfirmAlive,
    Create,
    Delete,
    Event,
    Patch,
    Plan,
    update_status,
)
from trimtab.model.daemonsets import DaemonSet
from trimtab.model.kinds import POD, Kind
from trimtab.model.nodes import Node
from trimtab.model.objects import Json, Key
from trimtab.model.pods import Pod
from trimtab.model.revisions import Revision
from trimtab.model.view import Reader
from trimtab.shared.announcements import announce_pod
from trimtab.shared.claims import claim
from trimtab.shared.revisions.history import POD_REVISION, History, discard, history_of
from trimtab.shared.templates import pod_from

MOST_PER_TURN = 250


@dataclass(frozen=True)
class View:
    kind: Kind
    sets: Reader[DaemonSet]
    pods: Reader[Pod]
    revisions: Reader[Revision]
    nodes: Reader[Node]
    backoff: Backoff


def plan(view: View, key: Key, now: datetime) -> Plan:
    if (owner := view.sets.get(key)) is None or owner.terminating:
        return Plan()
    claimed = claim(view.kind, owner, owner.selector, POD, view.pods)
    if claimed.actions:
        return Plan(claimed.actions)
    pods, template = claimed.objects, owner.body()["spec"]["template"]
    history = history_of(view.kind, owner, template, view.revisions, POD_REVISION)
    if isinstance(history, Plan):
        return history
    confirm = ConfirmAlive(view.kind, owner, same_spec=True)
    labels = _marks(owner, history)
    if relabelled := [*_relabel(owner, template, history, pods, labels)]:
        return Plan([confirm, Batch(relabelled[:MOST_PER_TURN])])
    hashes = {_hash_of(each) for each in (history.latest, *history.equivalents)}
    fleet = Fleet(owner, posts_of(owner, pods, view.nodes), hashes, now)
    steps = next_steps(fleet, view.backoff)
    pruned = _prune(owner, history, pods)
    actions: list[Action] = [confirm] if steps.delete or pruned else []
    if steps.delete:
        actions += _delete(view.kind, owner, steps.delete[:MOST_PER_TURN])
    if steps.create_on:
        actions.append(_create(view.kind, owner, template, labels, steps.create_on[:MOST_PER_TURN]))
    status = fleet.counts() | {"observedGeneration": owner.metadata.generation}
    timers = [*steps.delays, *filter(None, map(fleet.until_available, pods))]
    return Plan(
        [*actions, *pruned],
        lambda _: update_status(view.kind, owner, status),
        min(timers, default=None),
    )


def _hash_of(revision: Revision) -> str:
    return revision.metadata.labels.get(POD_REVISION, revision.metadata.name)


def _marks(owner: DaemonSet, history: History) -> Json:
    """The labels of a current pod."""
    labels = {POD_REVISION: _hash_of(history.latest), GENERATION: owner.template_generation}
    return {name: text for name, text in labels.items() if text is not None}


def _relabel(
    owner: DaemonSet, template: Json, history: History, pods: Sequence[Pod], labels: Json
) -> Iterator[Patch]:
    """Marks the current pods whose revision is about to be merged away, and those that stock
    would restart, since it does not know their revision in that spelling.
    """
    merged = set(map(_hash_of, _duplicates(history))) - {labels[POD_REVISION]}
    respelt = {
        _hash_of(each)
        for each in (history.latest, *history.equivalents)
        if each.template() != template and GENERATION in labels
    }
    for pod in pods:
        digest = hash_on(pod)
        if digest in merged or (digest in respelt and not has_generation_of(owner, pod)):
            yield Patch(POD, pod, {"metadata": {"labels": labels}})


def _duplicates(history: History) -> list[Revision]:
    return [each for each in history.equivalents if each.data == history.latest.data]


def _prune(owner: DaemonSet, history: History, pods: Sequence[Pod]) -> list[Delete]:
    """Unlike a StatefulSet's, the revisions in use count towards the limit."""
    if merged := discard(_duplicates(history)):
        return merged
    in_use = set(map(hash_on, pods))
    unused = [each for each in history.earlier if _hash_of(each) not in in_use]
    return discard(unused[: max(len(history.earlier) - owner.spec.revision_history_limit, 0)])


def _create(kind: Kind, owner: DaemonSet, template: Json, labels: Json, nodes: list[str]) -> Batch:
    announce = announce_pod(kind, owner, "Create")
    metadata = pod_from(template, kind, owner)["metadata"]
    metadata["labels"] = metadata.get("labels", {}) | labels
    specs = (spec_for(owner, template["spec"], node) for node in nodes)
    creates = [Create(POD, {"metadata": metadata, "spec": spec}, announce) for spec in specs]
    return Batch(creates, slow_start=True)


def _delete(kind: Kind, owner: DaemonSet, pods: list[Pod]) -> Iterator[Action]:
    for pod in pods:
        if pod.finished:
            phase = pod.status.phase
            message = f"Pod {pod.metadata.name} on node {node_of(pod)} has {phase.lower()}"
            yield Event(kind, owner, f"{phase}DaemonPod", message, warning=phase == "Failed")
    announce = announce_pod(kind, owner, "Delete")
    yield Batch([Delete(POD, pod, only_if_unchanged=True, announce=announce) for pod in pods])
