"""Disruption budgets and quotas."""

from tests.support.api import Refused, name_of
from tests.support.objects import NOWHERE, condition, named, pod
from trimtab.model.kinds import DISRUPTION_BUDGET, POD, RESOURCE_QUOTA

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


def evict(api, victim):
    """Whether the server allows it."""
    name = name_of(victim)
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction"} | named(name)
    try:
        api.request("POST", POD.path(api.namespace, name, "eviction"), eviction)
    except Refused as refusal:
        if refusal.code != 429:
            raise
        return False
    return True


def set_ready(api, name, ready=True):
    """For a pod that no node runs."""
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
    api.patch(POD, name, {"status": status}, "status")


def quota(name, hard, **spec):
    return named(name) | {"spec": {"hard": hard, **spec}}


def scoped(name, operator="Exists", *values):
    """Fields of a quota's spec."""
    term = {"scopeName": name, "operator": operator, "values": list(values)}
    return {"scopeSelector": {"matchExpressions": [term]}}


def used(api, name):
    return api.get(RESOURCE_QUOTA, name)["status"].get("used")


def container(name="main", limits=None, sidecar=False, **requests):
    resources = {"requests": requests, "limits": limits or {}}
    restarts = {"restartPolicy": "Always"} if sidecar else {}
    return {"name": name, "image": "app", "resources": resources, **restarts}


def idle_pod(name, *containers, labels=None, **spec):
    """One that no node takes."""
    return pod(
        name, labels, spec=NOWHERE | {"containers": list(containers or [container()])} | spec
    )


def volume_claim(name, size, **spec):
    spec |= {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return named(name) | {"spec": spec}
