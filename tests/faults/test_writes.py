"""Writes whose answer is an error, whether or not the server applied them."""

import threading
from itertools import pairwise

import pytest

from tests.support.objects import ask_for
from tests.support.proxy import DROP, calls
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import EVENT, POD, REPLICA_SET, SERVICE_ACCOUNT
from trimtab.model.permissions import allow_everywhere

CODES = [403, 409, 429, 500, 504, DROP]


def settles(api, name, count):
    def state():
        found = api.get(REPLICA_SET, name)
        current = found["status"].get("observedGeneration") == found["metadata"]["generation"]
        return current, found["status"]["replicas"], found["status"].get("conditions")

    becomes(state, (True, count, None))


@pytest.mark.parametrize("applied", [False, True], ids=["lost", "applied"])
def test_every_error_on_every_write(bare, space, proxy, applied):
    bare.start_trimtab(controllers=["replicaset"], server=proxy.url)
    for code in CODES:
        name, mark = f"code-{code}", bare.audit.mark()
        for verb, count in [("create", 4), ("delete", 2)]:
            faults = [
                proxy.inject(matches, code, applied, times=2, retry_after=0)
                for matches in (calls(verb, "pods"), calls("update", "replicasets/status"))
            ]
            # With the watch held back, the cache cannot tell it what became of the write.
            with proxy.holding("pods"):
                ask_for(space, count, name)
                eventually(lambda faults=faults: faults[0].hits)
                stays(lambda name=name: len(space.list(POD, f"app={name}")) <= 4, True, 0.3)
            settles(space, name, count)
            assert all(fault.hits for fault in faults)
            proxy.heal()
        done = bare.audit.writes(mark, namespace=space.namespace, resource="pods")
        assert [w.verb for w in done if w.code < 300] == ["create"] * 4 + ["delete"] * 2, code


def test_a_create_that_lands_after_its_retry_makes_no_second_pod(bare, space, proxy):
    bare.start_trimtab(controllers=["replicaset"], server=proxy.url)
    mark, late = bare.audit.mark(), threading.Event()
    proxy.inject(calls("create", "pods"), 504, applied_when=late, times=1)
    ask_for(space, 1, "web")
    settles(space, "web", 1)
    late.set()

    def codes():
        return [w.code for w in bare.audit.writes(mark, namespace=space.namespace, resource="pods")]

    becomes(codes, [201, 409])


def test_events_give_way_to_a_large_batch_and_still_arrive(bare, space, proxy):
    bare.start_trimtab(controllers=["replicaset"], server=proxy.url)
    ask_for(space, 40, "large")
    settles(space, "large", 40)

    def reported(name):
        return sum(e["count"] for e in space.list(EVENT) if e["involvedObject"]["name"] == name)

    with proxy.delaying(calls("delete", "pods")) as held:
        ask_for(space, 0, "large")
        eventually(lambda: held.hits)
        mark = bare.audit.mark()
        ask_for(space, 5, "small")
        becomes(lambda: reported("small"), 5)
        posts = bare.audit.requests(mark, namespace=space.namespace, resource="events")
    posts = [post for post in posts if post.is_write]
    # One that was under way when the batch began may be followed at once.
    pauses = [(b.received - a.received).total_seconds() for a, b in pairwise(posts[1:])]
    assert min(pauses) > 0.15
    settles(space, "large", 0)


@pytest.mark.parametrize("own_accounts", [False, True], ids=["token-file", "controller-accounts"])
def test_credentials_that_rotate(bare, space, proxy, tmp_path, own_accounts):
    """The old identities are deleted and the watches cut, so both feeds must log in again."""
    system, token = bare.api.within("kube-system"), tmp_path / "token"
    accounts = [bare.account([allow_everywhere("*")]) for _ in range(2)]
    token.write_text(bare.token(accounts[0]))
    kubeconfig = bare.plane.write_kubeconfig({"tokenFile": str(token)}, server=proxy.url)
    flags = ["--leader-elect", f"--use-service-account-credentials={own_accounts}"]
    child = bare.start_trimtab(*flags, controllers=["replicaset"], kubeconfig=kubeconfig)
    ask_for(space, 1, "web")
    settles(space, "web", 1)
    mark = bare.audit.mark()
    system.delete(SERVICE_ACCOUNT, "replicaset-controller")
    system.delete(SERVICE_ACCOUNT, accounts[0])
    eventually(lambda: "Unauthorized" in child.output())
    proxy.break_watches("cut")
    token.write_text(bare.token(accounts[1]))
    ask_for(space, 2, "web")
    settles(space, "web", 2)
    writer = bare.audit.writes(mark, namespace=space.namespace, code=201)[-1].user
    assert writer.endswith(":replicaset-controller" if own_accounts else accounts[1])
