"""The fields of a Node that controllers read."""

from trimtab.model.kinds import NODE
from trimtab.model.objects import Object, Record
from trimtab.model.placement import Taint
from trimtab.model.view import Source

ZONE = "topology.kubernetes.io/zone"


class NodeCondition(Record, frozen=True):
    type: str = ""
    status: str = ""


class Allocatable(Record, frozen=True):
    cpu: str = "0"


class NodeStatus(Record, frozen=True):
    allocatable: Allocatable = Allocatable()
    conditions: tuple[NodeCondition, ...] = ()


class NodeSpec(Record, frozen=True):
    taints: tuple[Taint, ...] = ()


class Node(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def zone(self) -> str | None:
        return self.metadata.labels.get(ZONE) or None

    @property
    def ready(self) -> bool:
        return NodeCondition("Ready", "True") in self.status.conditions


NODES = Source(NODE, Node)
