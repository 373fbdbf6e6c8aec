"""Replicas, endpoints and garbage collection."""

import json
from functools import partial

from tests.support.api import name_of
from tests.support.objects import (
    HOLD,
    SIMULATE,
    is_ready,
    named,
    pod,
    pod_template,
    reference,
    replicas,
    terminating,
)
from trimtab.model.kinds import (
    CONFIG_MAP,
    ENDPOINT_SLICE,
    ENDPOINTS,
    POD,
    REPLICA_SET,
    REPLICATION_CONTROLLER,
    SERVICE,
)

SETS = {"a": REPLICA_SET, "b": REPLICA_SET, "c": REPLICATION_CONTROLLER}
KINDS = [POD, REPLICA_SET, REPLICATION_CONTROLLER, CONFIG_MAP, SERVICE, ENDPOINTS, ENDPOINT_SLICE]
OWNERS = ["owner-1", "owner-2", "owner-3"]
DEPENDENTS = ["child-1", "child-2", "child-3"]
POLICIES = ["Background", "Foreground", "Orphan"]
CONTAINERS = {
    "containers": [
        {"name": "c", "image": "app", "ports": [{"name": "http", "containerPort": 8080}]}
    ]
}


def picture(api):
    pods = {name_of(found): _pod(found) for found in api.list(POD)}
    return {
        "pods": sorted(pods.values()),
        "sets": {
            name_of(found): identity(found) | {"spec": found["spec"], "status": found["status"]}
            for kind in (REPLICA_SET, REPLICATION_CONTROLLER)
            for found in api.list(kind)
        },
        "maps": {name_of(found): identity(found) for found in api.list(CONFIG_MAP)},
        "services": api.names(SERVICE),
        "endpoints": {name_of(found): _endpoints(found, pods) for found in api.list(ENDPOINTS)},
        "slices": sorted(as_text(_slice(found, pods)) for found in api.list(ENDPOINT_SLICE)),
    }


def is_settled(seen):
    return not any("Pending" in look for look in seen["pods"])


def as_text(value):
    return json.dumps(value, sort_keys=True)


def identity(obj):
    metadata = obj["metadata"]
    return {
        "labels": metadata.get("labels"),
        "owners": sorted(
            (owner["name"], owner.get("controller"), owner.get("blockOwnerDeletion"))
            for owner in metadata.get("ownerReferences", [])
        ),
        "finalizers": metadata.get("finalizers"),
        "terminating": terminating(obj),
    }


def _pod(found):
    script = found["metadata"].get("annotations", {}).get(SIMULATE)
    state = {"phase": found["status"]["phase"], "ready": is_ready(found), "script": script}
    return as_text(identity(found) | state)


def _target(entry, address, pods):
    return pods.get(entry["targetRef"]["name"], "gone") if "targetRef" in entry else address


def _endpoints(found, pods):
    subsets = [
        {
            "ports": sorted(map(as_text, subset.get("ports", []))),
            **{
                field: sorted(_target(entry, entry["ip"], pods) for entry in subset.get(field, []))
                for field in ("addresses", "notReadyAddresses")
            },
        }
        for subset in found.get("subsets", [])
    ]
    return identity(found) | {"subsets": sorted(map(as_text, subsets))}


def _slice(found, pods):
    endpoints = [
        (_target(entry, entry["addresses"], pods), entry["conditions"], sorted(entry))
        for entry in found["endpoints"] or []
    ]
    return identity(found) | {
        "family": found["addressType"],
        "ports": sorted(map(as_text, found["ports"] or [])),
        "endpoints": sorted(map(as_text, endpoints)),
    }


def choose(random, seen):
    """A function that performs one operation through an Api."""
    app, policy = random.choice(list(SETS)), random.choice(POLICIES)
    owner, child = random.choice(OWNERS), random.choice(DEPENDENTS)
    living = [
        name for name in OWNERS if not seen["maps"].get(name, {"terminating": 1})["terminating"]
    ]
    parents = [(name, random.random() < 0.7) for name in living if random.random() < 0.5]
    service = {
        "selector": {"app": random.choice(list(SETS))},
        "ports": [{"name": "p", "port": 80, "targetPort": random.choice([80, "http", "absent"])}],
        "publishNotReadyAddresses": random.random() < 0.3,
    }
    fixed = random.choice([{}, {"clusterIP": "None"}, {"ipFamilyPolicy": "RequireDualStack"}])
    addresses = random.sample(["192.0.2.1", "192.0.2.2", "2001:db8::1"], random.randint(1, 3))
    options = [
        *[partial(put_set, app, random.randint(0, 4), parents[:1])] * 3,
        *[partial(put_service, random.choice(["s1", "s2"]), service, fixed)] * 2,
        partial(put_manual_endpoints, addresses, random.random() < 0.5),
        partial(put_map, owner, [], False),
        partial(put_map, child, parents, random.random() < 0.4),
        partial(put_stray, f"stray-{random.getrandbits(32):x}"),
    ]
    if seen["sets"]:
        doomed = random.choice(sorted(seen["sets"]))
        options.append(partial(delete, SETS[doomed], doomed, policy))
    if seen["services"]:
        options.append(partial(delete, SERVICE, random.choice(seen["services"]), "Background"))
    if living:
        options.append(partial(delete, CONFIG_MAP, random.choice(living), policy))
    if child in seen["maps"]:
        options.append(partial(release, child))
    if seen["pods"]:
        look = random.choice(seen["pods"])
        script = random.choice([None, "never-ready", "reject"])
        options += [
            partial(change_pod, look, None),
            partial(change_pod, look, {"labels": {"app": random.choice([*SETS, "none"])}}),
            partial(change_pod, look, {"annotations": {SIMULATE: script}}),
        ]
    return random.choice(options)


def _references(api, parents):
    return [reference(api.get(CONFIG_MAP, n), blockOwnerDeletion=block) for n, block in parents]


def put_set(app, count, parents, api):
    body = replicas(SETS[app], app, count, pod_template({"app": app}, spec=CONTAINERS))
    if not api.ensure(SETS[app], body | named(app, ownerReferences=_references(api, parents))):
        api.patch(SETS[app], app, {"spec": {"replicas": count}})


def put_service(name, spec, fixed, api):
    if not api.ensure(SERVICE, named(name) | {"spec": spec | fixed}):
        api.patch(SERVICE, name, {"spec": spec})


def put_manual_endpoints(addresses, ready, api):
    api.ensure(SERVICE, named("manual") | {"spec": {"ports": [{"port": 80}]}})
    listed = {"addresses" if ready else "notReadyAddresses": [{"ip": ip} for ip in addresses]}
    subsets = {"subsets": [listed | {"ports": [{"port": 80}]}]}
    if not api.ensure(ENDPOINTS, named("manual") | subsets):
        api.patch(ENDPOINTS, "manual", subsets)


def put_map(name, parents, held, api):
    references = _references(api, parents)
    api.ensure(CONFIG_MAP, named(name, ownerReferences=references, finalizers=[HOLD] * held))


def put_stray(name, api):
    api.create(POD, pod(name, {"app": "none"}, spec=CONTAINERS))


def delete(kind, name, policy, api):
    api.delete(kind, name, policy)


def release(name, api):
    api.release(CONFIG_MAP, name)


def change_pod(look, metadata, api):
    chosen = next(found for found in api.list(POD) if _pod(found) == look)
    if metadata is None:
        api.delete(POD, chosen)
    else:
        api.patch(POD, chosen, {"metadata": metadata})


_SERVICE = {"selector": {"app": "a"}, "ports": [{"port": 80}]}
STORY = [
    partial(put_map, "owner-1", [], False),
    partial(put_map, "owner-2", [], False),
    partial(put_map, "child-1", [("owner-1", True), ("owner-2", True)], False),
    partial(put_map, "child-2", [("owner-2", True)], True),
    partial(put_service, "s1", _SERVICE, {}),
    partial(put_manual_endpoints, ["192.0.2.1"], True),
    partial(put_set, "a", 2, [("owner-1", True)]),
    partial(put_set, "c", 1, []),
    partial(put_set, "a", 1, []),
    partial(delete, REPLICA_SET, "a", "Orphan"),
    partial(put_set, "a", 1, [("owner-1", True)]),
    partial(delete, CONFIG_MAP, "owner-1", "Foreground"),
]
SHORT_STORY = [
    partial(put_map, "owner-1", [], False),
    partial(put_service, "s1", _SERVICE, {}),
    partial(put_set, "a", 2, [("owner-1", True)]),
    partial(delete, CONFIG_MAP, "owner-1", "Foreground"),
]
