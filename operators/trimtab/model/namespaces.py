"""Namespaces."""

from trimtab.model.kinds import NAMESPACE
from trimtab.model.objects import Key, Object, Record, Whole
from trimtab.model.view import Source


class NamespaceSpec(Record, frozen=True):
    finalizers: tuple[str, ...] = ()


class Namespace(Whole, frozen=True):
    spec: NamespaceSpec = NamespaceSpec()


NAMESPACES = Source(NAMESPACE, Namespace)


def namespace_of(old: Object | None, new: Object | None) -> list[Key]:
    """The key of the namespace in which an object changed."""
    return [Key("", obj.metadata.namespace) for obj in (old, new) if obj]
