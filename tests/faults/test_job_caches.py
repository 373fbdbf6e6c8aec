"""The job controllers, when the cache lags or a status cannot be written."""

from datetime import timedelta

from tests.support.jobs import (
    ELSEWHERE,
    TRACKING,
    edit,
    end_job,
    finish,
    job,
    last_ran,
    manual_job,
    now,
    reaches,
    run_name,
    running,
    tracked,
    yearly_at,
)
from tests.support.objects import NOWHERE, pod, reference
from tests.support.proxy import calls
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CRON_JOB, JOB, POD


def test_a_pod_that_arrives_before_its_job_keeps_the_finalizer(bare, space, proxy):
    bare.start_trimtab(controllers=["job"], server=proxy.url)
    with proxy.holding("jobs"):
        owner = space.create(JOB, job(managedBy=ELSEWHERE))
        for name, owners in [("owned", [reference(owner, controller=True)]), ("stray", [])]:
            space.create(
                POD, pod(name, spec=NOWHERE, finalizers=[TRACKING], ownerReferences=owners)
            )
        becomes(lambda: tracked(space), ["owned"])
        stays(lambda: tracked(space), ["owned"])


def test_no_finalizer_goes_while_the_status_cannot_be_written(bare, space, proxy):
    bare.start_trimtab(controllers=["job"], server=proxy.url)
    space.create(JOB, manual_job(completions=2))
    reaches(space, active=1)
    fault = proxy.inject(calls("update", "jobs/status"), 500, times=1000)
    [made] = running(space, 1)
    finish(space, made, 0)
    space.delete(POD, made)
    eventually(lambda: fault.hits >= 3)
    assert space.get(POD, made)
    proxy.heal()
    reaches(space, succeeded=1, active=1)


def test_a_ttl_that_was_raised_unseen_protects_the_job(bare, space, proxy):
    space.create(JOB, job(managedBy=ELSEWHERE, ttlSecondsAfterFinished=0))
    end_job(space, "work")
    with proxy.delaying(calls("delete", "jobs")) as delayed:
        bare.start_trimtab(controllers=["ttl-after-finished"], server=proxy.url)
        eventually(lambda: delayed.hits)
        kept, mark = edit(space, ttlSecondsAfterFinished=9999), bare.audit.mark()
    eventually(lambda: bare.audit.writes(mark, verb="delete", resource="jobs", code=409))
    assert space.get(JOB, "work") == kept


def test_a_run_starts_once_while_the_status_cannot_be_written(bare, space, proxy):
    bare.start_trimtab(controllers=["cronjob"], server=proxy.url)
    fault = proxy.inject(calls("update", "cronjobs/status"), 500, times=1000)
    time, mark = now().replace(second=0) - timedelta(hours=1), bare.audit.mark()
    last_ran(space, "cron", yearly_at(time), time - timedelta(hours=1), concurrencyPolicy="Replace")
    eventually(lambda: fault.hits >= 3)
    proxy.heal()
    [active] = eventually(lambda: space.get(CRON_JOB, "cron")["status"].get("active"))
    assert active["name"] == run_name("cron", time)
    assert [write.verb for write in bare.audit.writes(mark, resource="jobs")] == ["create"]
