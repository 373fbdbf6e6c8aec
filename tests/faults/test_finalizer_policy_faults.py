"""FinalizerPolicy through restarts, lost replies, stale caches and missing rights."""

import pytest

from tests.support.api import name_of
from tests.support.broken_apis import fragile_kind
from tests.support.finalizer_policies import (
    OWN_FINALIZER,
    Installation,
    Policy,
    cleanup,
    finalizers,
    kinds,
    remove_policies,
)
from tests.support.jobs import end_job
from tests.support.objects import HOLD, define, named, new_kind
from tests.support.proxy import calls
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CONFIG_MAP, CRD, FINALIZER_POLICY, JOB, SECRET


@pytest.fixture
def installation(bare):
    yield Installation(bare)
    remove_policies(bare.api)


def creates_a_job(call):
    return calls("create", "jobs")(call) and "dryRun" not in call.query


def test_one_job_runs_through_lost_replies_and_restarts(bare, space, proxy, installation):
    mark = bare.audit.mark()
    manager = installation.start(server=proxy.url)
    policy = installation.policy()
    lost_mark = proxy.inject(calls("patch", "configmaps"), applied=True, times=1)
    policy.held(space, "data")
    lost_job = proxy.inject(creates_a_job, applied=True, times=1)
    space.delete(CONFIG_MAP, "data")
    job = policy.only_job()
    becomes(policy.waiting, {"data": "CleanupRunning"})
    assert (lost_mark.hits, lost_job.hits) == (1, 1)
    assert finalizers(space, CONFIG_MAP, "data") == [policy.finalizer]

    manager.kill()
    end_job(installation.jobs, job)
    installation.start()
    becomes(lambda: space.get(CONFIG_MAP, "data"), None)
    eventually(lambda: "ttlSecondsAfterFinished" in policy.only_job()["spec"])
    writes = bare.audit.writes(mark, verb="create", resource="jobs")
    assert [write.code for write in writes if "dryRun" not in write.uri] == [201]

    policy.held(space, "data")
    space.delete(CONFIG_MAP, "data")
    becomes(lambda: len(policy.jobs()), 2)
    assert finalizers(space, CONFIG_MAP, "data") == [policy.finalizer]


def test_edits_made_while_nothing_ran_release_what_they_dropped(bare, space, installation):
    installation.grant(SECRET)
    manager = installation.start("-v=5")
    edited, deleted = installation.policy(CONFIG_MAP, SECRET), installation.policy()
    data = {"stringData": {"password": "swordfish"}}
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "swordfish"}
    space.create(SECRET, named("dropped", labels=edited.labels, annotations=applied) | data)
    becomes(lambda: finalizers(space, SECRET, "dropped"), [edited.finalizer])
    edited.held(space, "kept")
    deleted.held(space, "freed")
    deleted.held(space, "going")
    manager.kill()
    assert "swordfish" not in manager.output() and "c3dvcmRmaXNo" not in manager.output()

    edited.edit(kinds=kinds(CONFIG_MAP))
    space.delete(CONFIG_MAP, "going")
    deleted.delete()
    installation.start()
    becomes(lambda: edited.status("markedResources"), ["configmaps"])
    assert finalizers(space, SECRET, "dropped") == []
    assert finalizers(space, CONFIG_MAP, "kept") == [edited.finalizer]
    end_job(installation.jobs, deleted.only_job(), success=False)
    becomes(deleted.get, None)
    assert [finalizers(space, CONFIG_MAP, name) for name in ("freed", "going")] == [[], None]
    eventually(lambda: space.events("going", "CleanupSkipped"))


def test_only_our_own_jobs_success_counts(space, proxy, installation):
    jobs = installation.jobs
    installation.start(server=proxy.url)
    policy = installation.policy()
    policy.held(space, "data")
    space.delete(CONFIG_MAP, "data")
    first = policy.only_job()
    jobs.delete(JOB, first)
    eventually(lambda: policy.only_job()["metadata"]["uid"] != first["metadata"]["uid"])

    with proxy.holding("jobs"):
        jobs.delete(JOB, first)
        namesake = named(name_of(first), labels={"trimtab.dev/finalizer-policy": policy.name})
        end_job(jobs, jobs.create(JOB, namesake | installation.cleanup["jobTemplate"]))
    becomes(policy.waiting, {"data": "CleanupBlocked"})
    assert finalizers(space, CONFIG_MAP, "data") == [policy.finalizer]
    jobs.delete(JOB, first)
    end_job(jobs, policy.only_job())
    becomes(lambda: space.get(CONFIG_MAP, "data"), None)


def test_a_stale_cache_neither_cleans_up_nor_releases(space, proxy, installation):
    installation.start(server=proxy.url)
    policy = installation.policy()
    policy.held(space, "data", finalizers=[HOLD])
    space.delete(CONFIG_MAP, "data")
    job = policy.only_job()
    becomes(policy.waiting, {"data": "CleanupRunning"})
    with proxy.holding("configmaps"):
        space.patch(CONFIG_MAP, "data", {"metadata": {"finalizers": [HOLD]}})
        installation.jobs.delete(JOB, job)
        stays(policy.jobs, [])

    releasing = Policy(space, abandoned={"finalizer": HOLD, "after": "1s", "action": "Release"})
    releasing.reaches("Watching")
    with proxy.holding("finalizerpolicies"):
        releasing.edit(abandoned={"action": "Report"})
        space.patch(CONFIG_MAP, "data", {"metadata": {"labels": releasing.labels}})
        stays(lambda: finalizers(space, CONFIG_MAP, "data"), [HOLD], seconds=2)
    becomes(releasing.waiting, {"data": "Abandoned"})


def test_a_policy_outlasts_the_marks_that_its_cache_does_not_show(space, proxy, installation):
    installation.start(server=proxy.url)
    policy = installation.policy()
    policy.reaches("Watching")
    with proxy.delaying(calls("patch", "configmaps")) as delayed:
        policy.match(space, "slow")
        eventually(lambda: delayed.hits)
        policy.delete()
        policy.reaches("Deleting")
        stays(lambda: finalizers(space, FINALIZER_POLICY, policy.name), [OWN_FINALIZER])
        with proxy.holding("configmaps"):
            delayed.passes_when.set()
            becomes(lambda: finalizers(space, CONFIG_MAP, "slow"), [policy.finalizer])
            stays(lambda: finalizers(space, FINALIZER_POLICY, policy.name), [OWN_FINALIZER])
    becomes(policy.get, None)
    assert finalizers(space, CONFIG_MAP, "slow") == []


def test_missing_rights_show_and_hold_up_no_other_policy(bare, space, installation):
    forbidden = bare.api.new_namespace(wait_for_account=False)
    installation.grant(SECRET, ("get", "list", "watch"))
    installation.start(also=[forbidden])
    no_jobs = Policy(space, cleanup=cleanup(forbidden.namespace))
    no_patch = installation.policy(SECRET, CONFIG_MAP)
    no_jobs.match(space, "unheld")
    no_patch.match(space, "secret", SECRET)
    assert f"jobs.batch in the namespace {forbidden.namespace}" in no_jobs.reaches("MissingRights")
    assert "no right to patch secrets" in no_patch.reaches("MissingRights")
    no_patch.held(space, "data")
    assert finalizers(space, CONFIG_MAP, "unheld") == []
    no_jobs.delete()
    installation.grant(SECRET)
    becomes(lambda: finalizers(space, SECRET, "secret"), [no_patch.finalizer])
    no_patch.reaches("Watching")
    becomes(no_jobs.get, None)


def test_a_job_that_cannot_be_created_keeps_the_object_and_says_why(bare, space, installation):
    installation.start()
    policy = installation.policy()
    policy.held(space, "data")
    bare.kubectl("delete", "namespace", installation.jobs.namespace, "--wait=false")
    eventually(lambda: installation.jobs.is_refused(CONFIG_MAP, named("probe")))
    space.delete(CONFIG_MAP, "data")
    assert "namespace is being deleted" in policy.reaches("WriteFailed")
    assert policy.waiting() == {"data": "CleanupBlocked"}
    policy.delete()
    becomes(policy.get, None)
    assert space.get(CONFIG_MAP, "data") is None


def test_an_unlistable_kind_keeps_a_deleted_policy(bare, space, installation):
    with fragile_kind(bare.api) as fragile:
        installation.grant(fragile.stored)
        manager = installation.start()
        policy = installation.policy(fragile.stored, CONFIG_MAP)
        policy.held(space, "widget", fragile.stored)
        policy.held(space, "data")
        manager.kill()
        fragile.break_()
        policy.delete()
        installation.start()
        assert str(fragile.stored) in policy.reaches("Unlistable")
        becomes(lambda: policy.status("markedResources"), [str(fragile.stored)])
        assert finalizers(space, CONFIG_MAP, "data") == []
        fragile.mend()
        becomes(policy.get, None)
        assert finalizers(space, fragile.stored, "widget") == []


def test_a_kind_may_come_late_and_go_early(bare, space, installation):
    kind = new_kind()
    installation.grant(kind)
    installation.start()
    policy = installation.policy(kind)
    policy.reaches("UnknownKind")
    define(bare.api, kind)
    policy.held(space, "widget", kind)
    bare.api.delete(CRD, str(kind))
    end_job(installation.jobs, policy.only_job())
    becomes(lambda: bare.api.get(CRD, str(kind)), None)
    policy.reaches("UnknownKind")
    policy.delete()
    becomes(policy.get, None)
