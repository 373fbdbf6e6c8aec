"""ClusterRoles whose rules come from others."""

from tests.support.identity import Outside, granted, role
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CLUSTER_ROLE


def test_rules_are_the_union_in_order_and_follow_every_change(api):
    own = api.namespace
    top, middle, a, b, c = (f"{own}-{name}" for name in ("top", "middle", "a", "b", "c"))
    with Outside(api) as outside:
        for body in [
            role(b, "secrets", "pods", first=own),
            role(c, "nodes", "secrets", second=own),
            role(a, "pods", first=own),
            role(middle, "manual", selects=[{"second": own}, {"first": own}], first=own, up=own),
            role(top, selects=[{"up": own}]),
        ]:
            outside.create(CLUSTER_ROLE, body)
        becomes(lambda: granted(api, top), ["nodes", "secrets", "pods"])
        fields = api.get(CLUSTER_ROLE, middle)["metadata"]["managedFields"]
        owners = [(f["manager"], f["operation"]) for f in fields if "f:rules" in f["fieldsV1"]]
        assert owners == [("clusterrole-aggregation-controller", "Apply")]

        api.patch(CLUSTER_ROLE, c, {"metadata": {"labels": None}})
        becomes(lambda: granted(api, top), ["pods", "secrets"])
        api.patch(CLUSTER_ROLE, top, {"rules": role(top, "manual")["rules"]})
        becomes(lambda: granted(api, top), ["pods", "secrets"])
        health = {"nonResourceURLs": ["/healthz"], "verbs": ["get"]}
        api.patch(CLUSTER_ROLE, a, {"rules": [health]})
        api.delete(CLUSTER_ROLE, b)
        becomes(lambda: api.get(CLUSTER_ROLE, top)["rules"], [health])

        unmatched = outside.create(CLUSTER_ROLE, role(b, "manual", selects=[{"none": own}]))
        api.delete(CLUSTER_ROLE, a)
        becomes(lambda: api.get(CLUSTER_ROLE, top)["rules"] or [], [])
        stays(lambda: granted(api, unmatched), ["manual"], 0.3)


def test_the_built_in_roles_are_filled(api):
    def resources(name):
        rules = api.get(CLUSTER_ROLE, name)["rules"] or ()
        return {resource for rule in rules for resource in rule["resources"]}

    eventually(lambda: {"pods", "secrets", "roles"} <= resources("admin"))
    # On a fresh cluster, each role's rules reach the next in a further round.
    eventually(lambda: set() < resources("view") < resources("edit") < resources("admin"))
    assert "pods" in resources("view") and "secrets" not in resources("view")
