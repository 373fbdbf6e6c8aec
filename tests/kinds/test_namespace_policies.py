"""NamespacePolicy, beside stock."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import Refused, unique
from tests.support.beside import CLEANER, OWN_NAMESPACE
from tests.support.commands import ROOT
from tests.support.namespace_policies import Group
from tests.support.objects import HOLD, condition, config_map, named, terminating
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CONFIG_MAP, EVENT, NAMESPACE, NAMESPACE_POLICY

NAME_LABEL = "kubernetes.io/metadata.name"


@pytest.fixture
def group(cluster):
    made = Group(cluster.api)
    yield made
    made.remove_policies()


def term(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def test_the_example_reports_and_shows_its_columns(cluster):
    labels = {"example.com/purpose": "preview"}
    preview = cluster.api.create(NAMESPACE, named(unique("preview"), labels=labels))
    cluster.kubectl("apply", "-f", ROOT / "examples/namespacepolicy.yaml")
    cluster.kubectl("wait", "--for=condition=Ready", "namespacepolicy/previews")

    def row():
        return cluster.kubectl("get", "nspol", "previews", "--no-headers").split()[1:-1]

    becomes(row, ["Report", "7d", "1", "0", "0", "0", "True"])
    cluster.api.patch(NAMESPACE_POLICY, "previews", {"spec": {"ttl": "1s"}})
    becomes(row, ["Report", "1s", "1", "1", "0", "0", "True"])
    cluster.api.delete(NAMESPACE_POLICY, "previews")
    cluster.api.delete(NAMESPACE, preview)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"selector": {}}, "needs a label that namespaces must have"),
        ({"selector": {"matchLabels": {}}}, "needs a label that namespaces must have"),
        ({"selector": term("keep", "NotIn", "yes")}, "needs a label that namespaces must have"),
        ({"selector": term("keep", "DoesNotExist")}, "needs a label that namespaces must have"),
        ({"selector": term(NAME_LABEL, "Exists")}, "which they all have"),
        ({"selector": term("team", "In")}, "In and NotIn need values"),
        ({"ttl": "1w"}, "such as 7d"),
        ({"ttl": "7"}, "such as 7d"),
        ({"ttl": "-1h"}, "such as 7d"),
        ({"ttl": "1h\n"}, "such as 7d"),
        ({"notice": "0s"}, "above zero"),
        ({"maxDeletionsPerMinute": 0}, "set action: Report"),
        ({"action": "delete"}, "supported values"),
    ],
)
def test_bad_input_is_refused_in_plain_words(group, spec, words):
    with pytest.raises(Refused, match=words):
        group.policy(**spec)


def test_until_the_action_is_delete_only_the_status_is_written(cluster, group):
    name, mark = group.namespace(), cluster.audit.mark()
    group.policy(notice="1s", selector=term(group.name, "Exists"))
    eventually(lambda: group.time(name, "expiresAt"))
    stays(group.current, group.current(), seconds=3)

    assert group.alive() == {name}
    assert condition(group.current(), "Ready")["reason"] == "Reporting"
    [user] = {w.user for w in cluster.audit.writes(mark, name=group.name)}
    assert cluster.audit.writes(mark, user=user, name=name) == []
    assert group.api.within(name).list(EVENT) == []


def test_an_overdue_namespace_is_warned_and_gets_its_full_notice(cluster, group):
    name, bystander = group.namespace(), group.namespace()
    group.label(bystander, "no")
    group.policy(notice="3s")
    expiry = eventually(lambda: group.time(name, "expiresAt"))
    eventually(lambda: datetime.now(UTC) > expiry + timedelta(seconds=1))
    mark = cluster.audit.mark()
    group.edit(action="Delete")

    becomes(group.alive, {bystander})
    [warned] = cluster.audit.requests(mark, verb="create", resource="events", namespace=name)
    [deleted, *_] = eventually(lambda: cluster.audit.writes(mark, verb="delete", name=name))
    assert deleted.received - warned.received >= timedelta(seconds=3)
    [event] = eventually(lambda: group.api.events(group.name, "NamespaceDeleted"))
    assert event["message"].endswith(name)
    becomes(lambda: group.listed("due"), {})


def test_the_warning_is_inside_the_namespace_and_the_status_then_rests(group):
    name = group.namespace()
    group.policy(action="Delete")
    end = eventually(lambda: group.time(name, "deleteAfter"))
    stays(group.current, group.current(), seconds=1.5)

    [event] = group.api.within(name).events(name, "DeletionScheduled")
    promised = datetime.fromisoformat(re.search(r"after (\S+Z)", event["message"])[1])
    assert event["type"] == "Warning"
    assert end - timedelta(minutes=1) < promised <= end


def test_extensions_keep_a_namespace_and_an_unreadable_one_is_reported(group):
    plain, longer, dated, odd = (group.namespace() for _ in range(4))
    group.extend(longer, "3d")
    group.extend(dated, "2999-01-01T00:00:00+02:00")
    group.extend(odd, "next week")
    group.policy(action="Delete", notice="1s")

    becomes(group.alive, {longer, dated, odd})
    becomes(lambda: group.listed("due"), {})
    assert plain not in group.listed("blocked")
    assert group.reasons("blocked") == {odd: "InvalidExtension"}
    assert "'next week'" in condition(group.current(), "Blocked")["message"]
    eventually(lambda: group.api.within(odd).events(odd, "InvalidExtension"))

    group.extend(odd, None)
    becomes(group.alive, {longer, dated})


def test_a_change_that_is_undone_at_once_still_gives_a_fresh_notice(group):
    name = group.namespace()
    group.policy(action="Delete")

    def restarts(change, away, back):
        start = eventually(lambda: group.time(name, "warnedAt"))
        eventually(lambda: datetime.now(UTC) > start)
        change(away)
        change(back)
        eventually(lambda: (group.time(name, "warnedAt") or start) > start)

    restarts(lambda value: group.label(name, value), "no", "yes")
    restarts(lambda value: group.extend(name, value), "3d", None)
    restarts(lambda value: group.edit(action=value), "Report", "Delete")


def test_the_system_and_trimtabs_own_namespaces_are_never_deleted(group):
    kept = ["default", "kube-system", "kube-public", OWN_NAMESPACE, CLEANER.namespace]
    kept.append(group.namespace(unique("kube")))
    doomed = group.namespace()
    group.policy(action="Delete", notice="1s", selector=term(NAME_LABEL, "In", doomed, *kept))

    eventually(lambda: doomed not in group.alive())
    assert group.reasons("blocked") == dict.fromkeys(kept, "Protected")
    assert not any(terminating(group.api.get(NAMESPACE, name)) for name in kept)


def test_of_two_policies_the_one_that_keeps_a_namespace_longer_decides(group):
    name, patient = group.namespace(), unique("patient")
    group.policy(patient, ttl="30d", notice="1s")
    group.current(patient)
    group.policy(action="Delete", notice="1s")
    becomes(lambda: group.reasons("blocked"), {name: "Overruled"})
    stays(
        lambda: (group.current(), group.current(patient)), (group.current(), group.current(patient))
    )

    group.api.delete(NAMESPACE_POLICY, patient)
    becomes(group.alive, set())


def test_a_stuck_namespace_is_listed_with_its_cause(group):
    name = group.namespace()
    inside = group.api.within(name)
    config_map(inside, "held", finalizers=[HOLD])
    group.policy(action="Delete", notice="1s", stuckAfter="1s")

    becomes(lambda: group.reasons("stuck"), {name: "SomeFinalizersRemain"}, timeout=60)
    assert HOLD in group.listed("stuck")[name]["message"]
    assert condition(group.current(), "Stuck")["status"] == "True"
    inside.release(CONFIG_MAP, "held")
