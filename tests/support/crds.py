"""Trimtab's CRDs in a cluster."""

import copy

from tests.support.waiting import becomes
from trimtab.crds import own_definitions
from trimtab.crds.peering import PEERING_DEFINITION
from trimtab.model.kinds import CRD, ENDPOINT_GROUP, PEERING

DEFINITIONS = {each["metadata"]["name"]: each for each in [PEERING_DEFINITION, *own_definitions()]}
OLDER = str(ENDPOINT_GROUP)
"""The name of `older_definition`."""


def older_definition():
    """As an earlier version might have had it: without one of today's fields."""
    definition = copy.deepcopy(DEFINITIONS[OLDER])
    [version] = definition["spec"]["versions"]
    del version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["fallback"]
    return definition


def foreign_peering():
    """As another Kopf operator might install it."""
    definition = copy.deepcopy(DEFINITIONS[str(PEERING)])
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "Theirs."
    return definition


def not_current(api):
    """The names of the CRDs that are absent, or not as this version has them."""
    live = {each["metadata"]["name"]: each["spec"]["versions"] for each in api.list(CRD)}
    return [
        name for name, each in DEFINITIONS.items() if live.get(name) != each["spec"]["versions"]
    ]


def remove_crds(api):
    for name in DEFINITIONS:
        api.delete(CRD, name)
    becomes(lambda: DEFINITIONS.keys() & set(api.names(CRD)), set())
