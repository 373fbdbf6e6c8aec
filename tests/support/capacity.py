"""Disruption budgets and quotas."""

from tests.support.api import Refused, name_of
from tests.support.objects import condition, named
from trimtab.model.kinds import DISRUPTION_BUDGET, POD

_COUNTS = ("expectedPods", "desiredHealthy", "currentHealthy", "disruptionsAllowed")


def budget(name, app, **spec):
    return named(name) | {"spec": {"selector": {"matchLabels": {"app": app}}, **spec}}


def counts(status):
    """Expected, desired, healthy and allowed."""
    return tuple(status.get(field, 0) for field in _COUNTS)


def standing(api, name):
    """A budget's counts, and the reason of its condition."""
    found = api.get(DISRUPTION_BUDGET, name)
    return *counts(found["status"]), condition(found, "DisruptionAllowed").get("reason")


def evict(api, pod):
    """Whether the server allows it."""
    name = name_of(pod)
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction"} | named(name)
    try:
        api.request("POST", POD.path(api.namespace, name, "eviction"), eviction)
    except Refused as refusal:
        if refusal.code != 429:
            raise
        return False
    return True


def set_ready(api, pod, ready=True):
    """For a pod that no node runs."""
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
    api.patch(POD, pod, {"status": status}, "status")
