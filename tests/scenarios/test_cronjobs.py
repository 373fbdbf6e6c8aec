"""CronJobs: starting Jobs, concurrency and history."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.jobs import (
    ELSEWHERE,
    SCHEDULED_AT,
    cron_job,
    end_job,
    job,
    job_spec,
    last_ran,
    now,
    reschedule,
    run_name,
    yearly_at,
)
from tests.support.objects import limit, named, reference
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CRON_JOB, JOB, POD, RESOURCE_QUOTA
from trimtab.model.times import format_time

HOUR = timedelta(hours=1)


@pytest.fixture
def times():
    """Of the last days, in order."""
    return [now().replace(second=0) - hours * HOUR for hours in (40, 30, 20, 10)]


def start(api, time, **spec):
    return last_ran(api, "cron", yearly_at(time), time - HOUR, **spec)


def status(api):
    return api.get(CRON_JOB, "cron")["status"]


def shows(api, last, *active):
    def seen():
        found = status(api)
        return found.get("lastScheduleTime"), sorted(e["name"] for e in found.get("active", []))

    becomes(seen, (format_time(last), [run_name("cron", time) for time in active]))


def test_a_job_is_made_from_the_template_and_followed_to_its_end(api, times):
    metadata = {"labels": {"a": "b"}, "annotations": {"c": "d"}}
    template = {"metadata": metadata, "spec": job_spec(managedBy=ELSEWHERE, backoffLimit=2)}
    local = times[0].astimezone(ZoneInfo("Asia/Kathmandu"))
    owner = start(api, local, template=template, timeZone="Asia/Kathmandu")
    shows(api, times[0], times[0])
    [made] = api.list(JOB)
    assert made["metadata"]["labels"] == {"a": "b"}
    assert made["metadata"]["annotations"] == {"c": "d", SCHEDULED_AT: local.isoformat()}
    assert made["metadata"]["ownerReferences"] == [
        reference(owner, controller=True, blockOwnerDeletion=True)
    ]
    assert made["spec"]["backoffLimit"] == 2
    identity = {k: made["metadata"][k] for k in ("namespace", "name", "uid", "resourceVersion")}
    assert status(api)["active"] == [{"apiVersion": "batch/v1", "kind": "Job", **identity}]
    ended = end_job(api, made, seconds_ago=60)
    shows(api, times[0])
    assert status(api)["lastSuccessfulTime"] == ended["status"]["completionTime"]
    [event] = eventually(lambda: api.events("cron", "SawCompletedJob"))
    assert event["source"] == {"component": "cronjob-controller"}
    assert api.events("cron", "SuccessfulCreate")


def test_a_timer_starts_the_job_and_kubectl_starts_another(cluster, api):
    template = {"spec": job_spec("exit=0")}
    api.create(CRON_JOB, cron_job("cron", "@every 2s", template))
    eventually(lambda: status(api).get("lastSuccessfulTime"))
    api.patch(CRON_JOB, "cron", {"spec": {"suspend": True}})
    kubectl = ("-n", api.namespace)
    cluster.kubectl(*kubectl, "create", "job", "by-hand", "--from=cronjob/cron")
    cluster.kubectl(*kubectl, "wait", "--for=condition=complete", "job/by-hand")
    done = api.get(JOB, "by-hand")["status"]["completionTime"]
    eventually(lambda: status(api)["lastSuccessfulTime"] >= done)
    assert "SuccessfulCreate" in cluster.kubectl(*kubectl, "describe", "cronjob/cron")


def test_runs_may_overlap_and_one_that_is_deleted_does_not_return(api, times):
    start(api, times[0])
    shows(api, times[0], times[0])
    reschedule(api, "cron", times[1])
    shows(api, times[1], times[0], times[1])
    api.delete(JOB, run_name("cron", times[1]))
    shows(api, times[1], times[0])
    eventually(lambda: api.events("cron", "MissingJob"))
    stays(lambda: api.names(JOB), [run_name("cron", times[0])], 0.5)


def test_forbid_defers_a_run_but_not_for_a_job_started_by_hand(api, times):
    owner = start(api, times[0], concurrencyPolicy="Forbid")
    shows(api, times[0], times[0])
    by_hand = named("by-hand", ownerReferences=[reference(owner, controller=True)])
    api.create(JOB, job(managedBy=ELSEWHERE) | by_hand)
    reschedule(api, "cron", times[1])
    eventually(lambda: api.events("cron", "JobAlreadyActive"))
    eventually(lambda: api.events("cron", "UnexpectedJob"))
    shows(api, times[0], times[0])
    end_job(api, run_name("cron", times[0]), success=False)
    shows(api, times[1], times[1])
    assert "lastSuccessfulTime" not in status(api)


def test_replace_deletes_the_running_job_with_its_pods(api, times):
    start(api, times[0], concurrencyPolicy="Replace", template={"spec": job_spec()})
    shows(api, times[0], times[0])
    eventually(lambda: api.list(POD))
    reschedule(api, "cron", times[1])
    shows(api, times[1], times[1])
    latest = [run_name("cron", times[1])]
    assert api.names(JOB) == latest
    becomes(lambda: [made["metadata"]["labels"]["job-name"] for made in api.list(POD)], latest)
    eventually(lambda: api.events("cron", "SuccessfulDelete"))


def test_history_is_pruned_by_start_time_even_while_suspended(api):
    limits = {"successfulJobsHistoryLimit": 2, "failedJobsHistoryLimit": 1}
    owner = api.create(CRON_JOB, cron_job("cron", "@every 1s", suspend=True, **limits))
    ages = {"ok-a": 10, "ok-b": 30, "ok-c": 20, "bad-a": 40, "bad-b": 50, "running": None}
    api.create(JOB, job("unrelated", managedBy=ELSEWHERE))
    end_job(api, "unrelated", seconds_ago=99)
    for name, age in ages.items():
        mine = named(name, ownerReferences=[reference(owner, controller=True)])
        api.create(JOB, job(managedBy=ELSEWHERE) | mine)
        if age:
            end_job(api, name, name.startswith("ok"), age)
    kept = ["bad-a", "ok-a", "ok-c", "running", "unrelated"]
    becomes(lambda: api.names(JOB), kept)
    stays(lambda: api.names(JOB), kept, 1.5)
    assert status(api) == {"lastSuccessfulTime": api.get(JOB, "ok-a")["status"]["completionTime"]}


def test_a_run_that_is_pruned_at_once_is_not_repeated(cluster, api, times):
    mark = cluster.audit.mark()
    start(api, times[0], successfulJobsHistoryLimit=0, template={"spec": job_spec(completions=0)})
    eventually(lambda: status(api).get("lastSuccessfulTime"))
    becomes(lambda: api.names(JOB), [])
    stays(lambda: api.names(JOB), [], 0.5)
    creates = cluster.audit.writes(mark, namespace=api.namespace, verb="create", resource="jobs")
    assert [write.code for write in creates].count(201) == 1


def test_a_strangers_job_with_the_name_of_a_run_is_left_alone(api, times):
    start(api, times[0])
    shows(api, times[0], times[0])
    api.create(JOB, job(run_name("cron", times[1]), managedBy=ELSEWHERE))
    stranger = end_job(api, run_name("cron", times[1]))
    reschedule(api, "cron", times[1])
    stays(lambda: api.get(JOB, stranger), stranger)
    shows(api, times[0], times[0])


def test_a_run_that_a_quota_refuses_starts_later(api, times):
    limit(api, "jobs", {"count/jobs.batch": "0"})
    start(api, times[0])
    eventually(lambda: api.events("cron", "FailedCreate"))
    shows(api, times[0] - HOUR)
    api.delete(RESOURCE_QUOTA, "jobs")
    shows(api, times[0], times[0])
