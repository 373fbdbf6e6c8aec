"""The rights that a controller declares."""

from collections.abc import Iterable
from dataclasses import dataclass

from trimtab.model.kinds import EVENT, Kind
from trimtab.model.objects import Json


@dataclass(frozen=True, order=True)
class Permission:
    group: str
    resource: str
    verbs: tuple[str, ...]


def allow(kind: Kind, *verbs: str, subresource: str = "") -> Permission:
    resource = f"{kind.plural}/{subresource}" if subresource else kind.plural
    return Permission(kind.group, resource, verbs)


def allow_everywhere(*verbs: str) -> Permission:
    return Permission("*", "*", verbs)


POST_EVENTS = allow(EVENT, "create", "patch")


def rbac_rules(permissions: Iterable[Permission]) -> list[Json]:
    """The rules of a role, one per resource."""
    verbs: dict[tuple[str, str], set[str]] = {}
    for permission in permissions:
        verbs.setdefault((permission.group, permission.resource), set()).update(permission.verbs)
    return [
        {"apiGroups": [group], "resources": [resource], "verbs": sorted(granted)}
        for (group, resource), granted in sorted(verbs.items())
    ]
