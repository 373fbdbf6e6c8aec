"""ttlSecondsAfterFinished."""

from tests.support.collection import await_collector
from tests.support.jobs import ELSEWHERE, edit, end_job, job, now
from tests.support.objects import HOLD, config_map, terminating
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CONFIG_MAP, JOB, POD


def finished(api, name, ttl, seconds_ago, success=True):
    api.create(JOB, job(name, managedBy=ELSEWHERE, ttlSecondsAfterFinished=ttl))
    return end_job(api, name, success, seconds_ago)


def test_a_job_goes_with_its_pods_when_its_time_is_up(api):
    start = now()
    api.create(JOB, job(script="exit=0", ttlSecondsAfterFinished=2))
    becomes(lambda: api.get(JOB, "work"), None)
    assert (now() - start).total_seconds() >= 2
    assert not api.list(POD)


def test_only_finished_jobs_expire_and_by_their_latest_ttl(api):
    api.create(JOB, job("running", ttlSecondsAfterFinished=0))
    finished(api, "kept", None, 1000)
    finished(api, "failed", 900, 1000, success=False)
    finished(api, "shortened", 2000, 1000)
    finished(api, "extended", 1003, 1000)
    edit(api, "extended", ttlSecondsAfterFinished=2000)
    finished(api, "timer", 1004, 1000)
    becomes(lambda: api.names(JOB), ["extended", "kept", "running", "shortened"])
    edit(api, "shortened", ttlSecondsAfterFinished=900)
    becomes(lambda: api.names(JOB), ["extended", "kept", "running"])


def test_the_deletion_waits_for_dependents_and_is_asked_for_once(cluster, api):
    mark = cluster.audit.mark()
    config_map(api, "result", finished(api, "work", 2000, 1000), finalizers=[HOLD])
    await_collector(api)
    edit(api, ttlSecondsAfterFinished=0)
    eventually(lambda: terminating(api.get(CONFIG_MAP, "result")))
    edit(api, ttlSecondsAfterFinished=1)
    stays(lambda: api.get(JOB, "work")["metadata"]["finalizers"], ["foregroundDeletion"])
    writes = cluster.audit.writes(mark, namespace=api.namespace, verb="delete", resource="jobs")
    assert len(writes) == 1
    api.release(CONFIG_MAP, "result")
    becomes(lambda: api.get(JOB, "work"), None)
