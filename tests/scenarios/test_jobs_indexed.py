"""Indexed Jobs."""

import re

from tests.support.api import name_of
from tests.support.jobs import (
    FAILURES,
    IGNORED,
    INDEX,
    TRACKING,
    completes,
    edit,
    fails,
    finish,
    indexed,
    job,
    manual_job,
    on_exit,
    reaches,
    running_indexes,
    tracked,
)
from tests.support.objects import NOWHERE, pod, reference
from tests.support.waiting import becomes, stays
from trimtab.model.kinds import JOB, POD


def test_a_pod_knows_its_index(api):
    own = {"name": "JOB_COMPLETION_INDEX", "value": "mine"}
    containers = [{"name": "main", "image": "app"}, {"name": "own", "image": "app", "env": [own]}]
    spec = {"containers": containers, "initContainers": [{"name": "setup", "image": "app"}]}
    name = "w" * 60
    api.create(JOB, job(name, pod_spec=spec, **indexed(2)))
    for index, made in running_indexes(api, 0, 1).items():
        assert re.fullmatch(rf"w{{55}}-{index}-[a-z0-9]{{5}}", name_of(made))
        assert made["metadata"]["annotations"] == {INDEX: str(index)}
        assert made["metadata"]["labels"][INDEX] == str(index)
        assert made["spec"]["hostname"] == f"{name}-{index}"
        field = {"apiVersion": "v1", "fieldPath": f"metadata.labels['{INDEX}']"}
        given = {"name": "JOB_COMPLETION_INDEX", "valueFrom": {"fieldRef": field}}
        everyone = made["spec"]["initContainers"] + made["spec"]["containers"]
        assert [container["env"] for container in everyone] == [[given], [given], [own]]


def test_the_lowest_open_indexes_run_first(api):
    api.create(JOB, manual_job(**indexed(7, 5)))
    for index, made in running_indexes(api, 0, 1, 2, 3, 4).items():
        finish(api, made, 1 if index == 2 else 0)
    pods = running_indexes(api, 2, 5, 6)
    reaches(api, succeeded=4, failed=1, active=3, completedIndexes="0,1,3,4")
    for made in pods.values():
        finish(api, made, 0)
    completes(api, succeeded=7, failed=1, completedIndexes="0-6")


def test_duplicate_and_unwanted_indexes_go_and_are_no_failures(api):
    owner = api.create(JOB, job(**indexed(2), backoffLimit=0))
    reaches(api, active=2, ready=2)
    originals, labels = api.names(POD), owner["spec"]["template"]["metadata"]["labels"]
    mine = {"ownerReferences": [reference(owner, controller=True)], "finalizers": [TRACKING]}
    for index in ("1", "2", "x"):
        api.create(
            POD, pod(f"odd-{index}", labels, None, NOWHERE, annotations={INDEX: index}, **mine)
        )
    becomes(lambda: api.names(POD), originals)
    reaches(api, active=2, ready=2)


def test_an_elastic_job_forgets_the_indexes_that_it_drops(api):
    api.create(JOB, manual_job(**indexed(4)))
    finish(api, running_indexes(api, 0, 1, 2, 3)[2], 0)
    reaches(api, succeeded=1, active=3, completedIndexes="2")
    edit(api, completions=2, parallelism=2)
    reaches(api, active=2)
    edit(api, completions=3, parallelism=3)
    running_indexes(api, 0, 1, 2)


def test_each_index_has_its_own_failure_count_and_back_off(api):
    policy = {"rules": [on_exit("Ignore", 2), on_exit("FailIndex", 3)]}
    api.create(JOB, manual_job(**indexed(3), backoffLimitPerIndex=1, podFailurePolicy=policy))

    def counts(made):
        return [made["metadata"]["annotations"].get(name) for name in (FAILURES, IGNORED)]

    pods = running_indexes(api, 0, 1, 2)
    assert counts(pods[0]) == ["0", None]
    finish(api, pods[0], 1, seconds_ago=2)
    finish(api, pods[1], 2)
    finish(api, pods[2], 3)
    assert counts(running_indexes(api, 1)[1]) == ["0", "1"]
    api.delete(POD, pods[0])
    stays(lambda: name_of(pods[0]) in tracked(api), True, 0.5)
    pods = running_indexes(api, 0, 1)
    assert counts(pods[0]) == ["1", None]
    reaches(api, active=2, failed=2, failedIndexes="2")
    finish(api, pods[0], 1)
    finish(api, pods[1], 0)
    fails(api, "FailedIndexes", succeeded=1, failed=3, completedIndexes="1", failedIndexes="0,2")


def test_too_many_failed_indexes_end_the_job_early(api):
    api.create(JOB, manual_job(**indexed(3), backoffLimitPerIndex=0, maxFailedIndexes=1))
    pods = running_indexes(api, 0, 1, 2)
    finish(api, pods[0], 1)
    reaches(api, active=2, failed=1, failedIndexes="0")
    finish(api, pods[2], 1)
    fails(api, "MaxFailedIndexesExceeded", failed=3, failedIndexes="0,2")


def test_a_success_policy_ends_the_other_pods_without_blame(api):
    rules = [{"succeededIndexes": "0,3"}, {"succeededIndexes": "1-3", "succeededCount": 2}]
    api.create(JOB, manual_job(**indexed(5), successPolicy={"rules": rules}))
    pods = running_indexes(api, 0, 1, 2, 3, 4)
    finish(api, pods[0], 0)
    finish(api, pods[1], 0)
    reaches(api, active=3, succeeded=2, completedIndexes="0,1")
    finish(api, pods[2], 0)
    completes(api, reason="SuccessPolicy", succeeded=3, completedIndexes="0-2")
    assert len(api.list(POD)) == 3
