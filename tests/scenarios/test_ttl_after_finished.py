"""ttlSecondsAfterFinished."""

import contextlib

from tests.support.api import Refused
from tests.support.collection import await_collector
from tests.support.jobs import ELSEWHERE, edit, end_job, job, now
from tests.support.objects import HOLD, config_map, terminating
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CONFIG_MAP, JOB, POD


def finished(api, name, ttl, seconds_ago, success=True):
    api.create(JOB, job(name, managedBy=ELSEWHERE, ttlSecondsAfterFinished=ttl))
    return end_job(api, name, success, seconds_ago)


def extend_in_time(api, name):
    """Raises a TTL seconds before its end, and returns how many. After a stall it starts again."""
    for left in (3, 9, 27):
        start = now()
        finished(api, name, 1000 + left, 1000)
        with contextlib.suppress(Refused):
            edit(api, name, ttlSecondsAfterFinished=2000)
            if (now() - start).total_seconds() < left:
                return left
        api.delete(JOB, name)
        becomes(lambda: api.get(JOB, name), None)
    raise AssertionError("the TTL could not be raised before it ran out")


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
    left = extend_in_time(api, "extended")
    finished(api, "timer", 1001 + left, 1000)
    becomes(lambda: api.names(JOB), ["extended", "kept", "running", "shortened"], 30 + left)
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
