"""Manifests of EndpointGroups, and answers about them."""

from tests.support.networking import WEB, slices
from tests.support.objects import condition, named
from trimtab.model.kinds import ENDPOINT_GROUP

GROUPER = "endpointgroup-controller.trimtab.dev"
SPARE = {"app": "spare"}


def group(name="web", service="web", labels=WEB, min_ready=None, **spec):
    """With `min_ready`, it falls back on the pods labelled SPARE."""
    if min_ready is not None:
        spec["fallback"] = {"selector": {"matchLabels": SPARE}, "minReady": min_ready}
    usual = {"serviceName": service, "selector": {"matchLabels": labels}}
    return named(name) | {"spec": usual | spec}


def verdict(api, name="web", type_="Ready"):
    """The reason of a condition, if that is about the current spec."""
    found = api.get(ENDPOINT_GROUP, name)
    said = condition(found, type_)
    return said.get("observedGeneration") == found["metadata"]["generation"] and said["reason"]


def ready_in(found):
    listed = (endpoint for each in found for endpoint in each["endpoints"] or ())
    return sorted(e["targetRef"]["name"] for e in listed if e["conditions"]["ready"])


def served(api, service="web"):
    return ready_in(slices(api, service, GROUPER))
