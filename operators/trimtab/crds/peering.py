"""Kopf's peering kind. Kopf fixes its names and its shape."""

from trimtab.crds.schema import definition, opaque
from trimtab.model.kinds import PEERING

PEERING_DEFINITION = definition(
    PEERING,
    "The replicas of one Kopf operator. The one with the highest priority works.",
    {
        "status": opaque(
            "For each replica, by its identity, its priority and when it was last seen."
        )
    },
)
"""Another Kopf operator may have installed it already, and theirs will do."""
