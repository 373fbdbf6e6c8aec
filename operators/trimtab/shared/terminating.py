"""Why a namespace is still Terminating."""

from typing import NamedTuple

from trimtab.model.namespaces import Namespace


class Cause(NamedTuple):
    reason: str
    message: str


# Causes before their effects: content remains because of any of the others.
_CONDITIONS = (
    "NamespaceDeletionDiscoveryFailure",
    "NamespaceDeletionGroupVersionParsingFailure",
    "NamespaceDeletionContentFailure",
    "NamespaceFinalizersRemaining",
    "NamespaceContentRemaining",
)


def why_terminating(namespace: Namespace) -> list[Cause]:
    """At least one cause, the deepest first: what its conditions say, then its own finalizers."""
    conditions = (namespace.body().get("status") or {}).get("conditions") or []
    holding = {c["type"]: c for c in conditions if c.get("status") == "True"}
    causes = [
        Cause(holding[type_].get("reason") or type_, holding[type_].get("message") or type_)
        for type_ in _CONDITIONS
        if type_ in holding
    ]
    finalizers = (*namespace.spec.finalizers, *namespace.metadata.finalizers)
    if foreign := ", ".join(name for name in finalizers if name != "kubernetes"):
        causes.append(Cause("OwnFinalizersRemain", f"The namespace has finalizers: {foreign}"))
    silence = "The namespace controller reports no obstacle: check that it is running"
    return causes or [Cause("AwaitingNamespaceController", silence)]
