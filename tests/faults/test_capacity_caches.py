"""Neither a quota nor a budget gives more room on the word of a cache that lags or is missing."""

from tests.support.capacity import budget, evict, idle_pod, quota, set_ready, standing, used
from tests.support.objects import define, limit, named, new_kind, reference, replicas
from tests.support.proxy import calls
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import (
    CRD,
    DISRUPTION_BUDGET,
    GUARDED_REPLICA_SET,
    POD,
    REPLICA_SET,
    RESOURCE_QUOTA,
    SECRET,
)


def set_used(api, name, usage):
    api.patch(RESOURCE_QUOTA, name, {"status": {"used": usage}}, "status")


def test_a_quota_follows_only_what_it_counts_and_keeps_what_it_cannot_see(bare, proxy, space):
    bare.start_trimtab(controllers=["resourcequota"], server=proxy.url)
    limit(space, "maps", {"configmaps": "1"})
    assert not any(map(proxy.watching, ["pods", "secrets", "apiservices"]))

    space.create(SECRET, named("one"))
    refusal = proxy.inject(calls("list", "secrets"), 403)
    space.create(RESOURCE_QUOTA, quota("all", {"secrets": "9", "services": "9"}))
    becomes(lambda: used(space, "all"), {"services": "0"})
    set_used(space, "all", {"secrets": "7"})
    space.patch(RESOURCE_QUOTA, "all", {"spec": {"hard": {"services": None, "pods": "9"}}})
    becomes(lambda: used(space, "all"), {"secrets": "7", "pods": "0"})
    assert refusal.hits
    proxy.heal()
    becomes(lambda: used(space, "all"), {"secrets": "1", "pods": "0"})

    # Once this count has been raised, the recount before it is known to be over.
    set_used(space, "all", {"secrets": "0"})
    becomes(lambda: used(space, "all"), {"secrets": "1", "pods": "0"})
    with proxy.holding("pods"):
        set_used(space, "all", {"pods": "1"})
        stays(lambda: used(space, "all")["pods"], "1", seconds=2.5)

    kind = new_kind()
    space.patch(RESOURCE_QUOTA, "all", {"spec": {"hard": {f"count/{kind}": "1", "pods": None}}})
    becomes(lambda: used(space, "all"), {"secrets": "1"})
    try:
        define(space, kind)
        becomes(lambda: used(space, "all"), {"secrets": "1", f"count/{kind}": "0"})
        space.purge(RESOURCE_QUOTA)
        followed = ["pods", "secrets", "services", "configmaps", kind.plural]
        becomes(lambda: [name for name in followed if proxy.watching(name)], [])
    finally:
        space.delete(CRD, str(kind))


def test_a_charge_for_nothing_goes_with_the_period_and_a_budget_fails_shut(bare, proxy, space):
    controllers = ["resourcequota", "disruption"]
    bare.start_trimtab("--resource-quota-sync-period=1s", controllers=controllers, server=proxy.url)
    limit(space, "secrets", {"secrets": "9"})
    set_used(space, "secrets", {"secrets": "5"})

    owner = space.create(GUARDED_REPLICA_SET, replicas(REPLICA_SET, "web", 3))
    for name in "abc":
        body = idle_pod(name, labels={"app": "web"})
        body["metadata"]["ownerReferences"] = [reference(owner, controller=True)]
        space.create(POD, body)
        set_ready(space, name)
    space.create(DISRUPTION_BUDGET, budget("web", "web", maxUnavailable=2))
    becomes(lambda: standing(space, "web"), (3, 1, 3, 2, "SufficientPods"))
    proxy.inject(calls("get", "guardedreplicasets/scale"), 500)
    space.patch(DISRUPTION_BUDGET, "web", {"spec": {"maxUnavailable": 1}})
    becomes(lambda: standing(space, "web"), (3, 1, 3, 0, "SyncFailed"))
    proxy.heal()
    becomes(lambda: standing(space, "web"), (3, 2, 3, 1, "SufficientPods"), timeout=90)

    with proxy.holding("pods"):
        assert evict(space, "a")
        becomes(lambda: standing(space, "web"), (3, 2, 2, 0, "InsufficientPods"))
        assert not evict(space, "b")
    eventually(lambda: "disruptedPods" not in space.get(DISRUPTION_BUDGET, "web")["status"])
    becomes(lambda: used(space, "secrets"), {"secrets": "0"})
