"""The deletion of namespaces."""

from tests.support.api import name_of, unique
from tests.support.broken_apis import dead_api_service, fragile_kind
from tests.support.objects import (
    HOLD,
    condition,
    config_map,
    define,
    named,
    new_kind,
    pod,
    replicas,
    terminating,
)
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CONFIG_MAP, CRD, NAMESPACE, POD, REPLICA_SET, SECRET, SERVICE

ALL_CLEAR = {
    "NamespaceDeletionDiscoveryFailure": ("False", "ResourcesDiscovered"),
    "NamespaceDeletionGroupVersionParsingFailure": ("False", "ParsedGroupVersions"),
    "NamespaceDeletionContentFailure": ("False", "ContentDeleted"),
    "NamespaceContentRemaining": ("False", "ContentRemoved"),
    "NamespaceFinalizersRemaining": ("False", "ContentHasNoFinalizers"),
}
# Stock waits 5 s, and then backs off.
TIMEOUT = 100


def namespace(api):
    return api.get(NAMESPACE, api.namespace)


def conditions(api):
    listed = namespace(api)["status"].get("conditions", [])
    return {c["type"]: (c["status"], c["reason"]) for c in listed}


def test_all_content_goes_and_then_the_namespace(api):
    kind, neighbour = define(api, new_kind()), api.new_namespace()
    for scope in (api, neighbour):
        scope.create(kind, named("widget"))
        scope.create(SECRET, named("secret"))
        scope.create(SERVICE, named("web") | {"spec": {"ports": [{"port": 80}]}})
        scope.create(REPLICA_SET, replicas(REPLICA_SET, "web", 2))
        becomes(lambda scope=scope: len(scope.list(POD)), 2)
    api.delete(NAMESPACE, api.namespace)
    becomes(lambda: namespace(api), None, TIMEOUT)
    kinds = (kind, SECRET, SERVICE, REPLICA_SET, POD)
    assert [len(api.list(each)) for each in (*kinds, CONFIG_MAP)] == [0] * 6
    assert [len(neighbour.list(each)) for each in kinds] == [1, 1, 1, 1, 2]
    api.delete(NAMESPACE, neighbour.namespace)
    api.delete(CRD, str(kind))


def test_pods_go_first_with_their_full_grace(api):
    config_map(api, "settings")
    api.create(POD, pod("slow", script="stop-after=1h", spec={"terminationGracePeriodSeconds": 20}))
    eventually(lambda: api.get(POD, "slow")["status"]["phase"] == "Running")
    api.delete(NAMESPACE, api.namespace)
    becomes(lambda: conditions(api).keys(), ALL_CLEAR.keys())
    assert api.get(POD, "slow")["metadata"]["deletionGracePeriodSeconds"] == 20
    stays(lambda: terminating(api.get(CONFIG_MAP, "settings")), False)
    assert api.get(CONFIG_MAP, "settings") is not None
    api.delete(POD, "slow", grace=0)
    becomes(lambda: namespace(api), None, TIMEOUT)


def test_finalizers_of_the_content_are_reported_and_respected(api):
    config_map(api, "one", finalizers=[HOLD, "example.com/also"])
    config_map(api, "two", finalizers=[HOLD])
    api.create(REPLICA_SET, replicas(REPLICA_SET, "web", 0) | named("web", finalizers=[HOLD]))
    api.create(SECRET, named("free"))
    api.delete(NAMESPACE, api.namespace)
    blocked = {
        "NamespaceContentRemaining": ("True", "SomeResourcesRemain"),
        "NamespaceFinalizersRemaining": ("True", "SomeFinalizersRemain"),
    }
    becomes(lambda: conditions(api), ALL_CLEAR | blocked)
    assert [condition(namespace(api), type_)["message"] for type_ in blocked] == [
        "Some resources are remaining: configmaps. has 2 resource instances, "
        "replicasets.apps has 1 resource instances",
        "Some content in the namespace has finalizers remaining: "
        "example.com/also in 1 resource instances, example.com/hold in 3 resource instances",
    ]
    assert api.names(SECRET) == []
    assert api.get(CONFIG_MAP, "two")["metadata"]["finalizers"] == [HOLD]
    for kind, name in [(CONFIG_MAP, "one"), (CONFIG_MAP, "two"), (REPLICA_SET, "web")]:
        api.release(kind, name)
    becomes(lambda: namespace(api), None, TIMEOUT)


def test_only_our_finalizer_is_taken_from_the_namespace(cluster):
    body = named(unique("t"), finalizers=[HOLD]) | {"spec": {"finalizers": ["example.com/spec"]}}
    api = cluster.api.within(name_of(cluster.api.create(NAMESPACE, body)))
    api.delete(NAMESPACE, api.namespace)
    becomes(lambda: namespace(api)["spec"]["finalizers"], ["example.com/spec"], TIMEOUT)
    assert namespace(api)["metadata"]["finalizers"] == [HOLD]
    assert conditions(api) == ALL_CLEAR
    api.replace(NAMESPACE, namespace(api) | {"spec": {}}, "finalize")
    api.release(NAMESPACE, api.namespace)


def test_partial_discovery_deletes_what_is_known_but_blocks_the_end(bare, manager):
    bare.start(manager)
    api = bare.api.new_namespace()
    config_map(api, "known")
    with dead_api_service(bare) as api_version:
        api.delete(NAMESPACE, api.namespace)
        failure = {"NamespaceDeletionDiscoveryFailure": ("True", "DiscoveryFailed")}
        becomes(lambda: conditions(api), ALL_CLEAR | failure)
        assert api_version in condition(namespace(api), *failure)["message"]
        stays(lambda: (api.names(CONFIG_MAP), terminating(namespace(api))), ([], True))
    becomes(lambda: namespace(api), None, TIMEOUT)


def test_one_kinds_failure_does_not_stop_the_others(bare, manager):
    bare.start(manager)
    api = bare.api.new_namespace()
    with fragile_kind(api) as fragile:
        api.create(fragile.stored, named("widget"))
        config_map(api, "known")
        fragile.break_()
        api.delete(NAMESPACE, api.namespace)
        failure = ("True", "ContentDeletionFailed")
        becomes(lambda: conditions(api).get("NamespaceDeletionContentFailure"), failure, TIMEOUT)
        assert api.names(CONFIG_MAP) == []
        fragile.mend()
        becomes(lambda: namespace(api), None, TIMEOUT)
