"""Aids to watching the garbage collector from outside."""

from tests.support.api import unique
from tests.support.objects import named
from tests.support.waiting import becomes
from trimtab.model.kinds import CONFIG_MAP

# Stock looks for new kinds every 30 s.
NEW_KIND_TIMEOUT = 100


def absent_owner(name="absent", **fields):
    return {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": unique("uid"), **fields}


def await_collector(api, kind=CONFIG_MAP, **fields):
    """Returns once the collector has got as far as an object created now."""
    marker = api.create(kind, named(unique("marker"), ownerReferences=[absent_owner()]) | fields)
    becomes(lambda: api.get(kind, marker), None, NEW_KIND_TIMEOUT)
