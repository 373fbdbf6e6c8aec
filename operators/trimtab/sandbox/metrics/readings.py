"""The annotation that says what an object's metrics are."""

import re
from collections.abc import Sequence
from decimal import Decimal

from trimtab.model.objects import Object
from trimtab.model.pods import Pod
from trimtab.model.quantities import parse_quantity

ANNOTATION = "trimtab.dev/metrics"
RESOURCES = ("cpu", "memory")

_NAME = re.compile(r"[a-z0-9-]+/(cpu|memory)|[^\s/%]+")
_QUANTITY = re.compile(
    r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]{1,2})?"
)


class Unreadable(Exception):
    def __init__(self, obj: Object, problem: str) -> None:
        super().__init__(f"the annotation {ANNOTATION} of {obj.key}: {problem}")


def readings(obj: Object) -> dict[str, str]:
    """From terms such as `cpu=250m, proxy/memory=64Mi, requests=12`."""
    text, found = obj.metadata.annotations.get(ANNOTATION, ""), {}
    for term in filter(None, map(str.strip, text.replace("\n", ",").split(","))):
        name, _, value = (part.strip() for part in term.partition("="))
        if not (_NAME.fullmatch(name) and _QUANTITY.fullmatch(value)):
            examples = "cpu=250m, CONTAINER/memory=64Mi or requests=12"
            raise Unreadable(obj, f"{term!r} is not NAME=QUANTITY, such as {examples}")
        if name.lower() in RESOURCES and not name.islower():
            raise Unreadable(obj, f"{name!r} must be in lower case")
        if name in found:
            raise Unreadable(obj, f"{name!r} is given twice")
        found[name] = value
    return found


def usage(pod: Pod) -> dict[str, dict[str, str]]:
    """What each running container uses. A resource without a container is the first one's."""
    sidecars = (each for each in pod.spec.init_containers if each.is_sidecar)
    used: dict[str, dict[str, str]] = {each.name: {} for each in (*pod.spec.containers, *sidecars)}
    for name, value in readings(pod).items():
        container, _, resource = name.rpartition("/")
        if resource in RESOURCES:
            container = container or pod.spec.containers[0].name
            if container not in used:
                raise Unreadable(pod, f"{container!r} is not among the containers {list(used)}")
            if resource in used[container]:
                raise Unreadable(pod, f"the {resource} of {container!r} is given twice")
            used[container][resource] = value
    return {name: dict.fromkeys(RESOURCES, "0") | given for name, given in used.items()}


def total_usage(pods: Sequence[Pod]) -> dict[str, str]:
    containers = [used for pod in pods for used in usage(pod).values()]
    return {
        resource: f"{sum((parse_quantity(used[resource]) for used in containers), Decimal()):f}"
        for resource in RESOURCES
    }
