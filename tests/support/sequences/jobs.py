"""Jobs, CronJobs and their TTL.

Pods stay unscheduled and end when an operation says so, long ago, so that no back-off follows.
"""

from datetime import timedelta
from functools import partial

from tests.support.api import name_of
from tests.support.jobs import (
    FAILURES,
    IGNORED,
    INDEX,
    edit,
    finish,
    indexed,
    job_spec,
    last_ran,
    manual_job,
    now,
    on_exit,
    reschedule,
    summary,
    yearly_at,
)
from tests.support.objects import NOWHERE, owner_names
from tests.support.sequences.core import POLICIES, as_text, delete, identity
from trimtab.model.kinds import CRON_JOB, JOB, POD

KINDS = [POD, JOB, CRON_JOB]
SHAPES = {
    "fixed": {"completions": 3, "parallelism": 2, "backoffLimit": 2},
    "queue": {"parallelism": 2, "backoffLimit": 1},
    "rules": {
        "completions": 2,
        "podFailurePolicy": {"rules": [on_exit("Ignore", 2), on_exit("FailJob", 3)]},
    },
    "indexed": indexed(4, 2) | {"backoffLimit": 2},
    "per-index": indexed(3) | {"backoffLimitPerIndex": 1, "maxFailedIndexes": 1},
    "leader": indexed(3) | {"successPolicy": {"rules": [{"succeededIndexes": "0"}]}},
}
# In order, and all long past, whenever the tests run.
TIMES = [now().replace(second=0) - timedelta(hours=hours) for hours in range(200, 100, -1)]


def picture(api):
    return {
        "pods": sorted(map(_pod, api.list(POD))),
        "jobs": {name_of(found): _job(found) for found in api.list(JOB)},
        "crons": {name_of(found): _cron(found) for found in api.list(CRON_JOB)},
    }


def _pod(found):
    annotations = found["metadata"].get("annotations", {})
    return as_text(
        identity(found)
        | {
            "labels": found["metadata"]["labels"]["job-name"],
            "phase": found["status"]["phase"],
            "index": [annotations.get(name) for name in (INDEX, FAILURES, IGNORED)],
            "active": found["status"]["phase"] == "Pending" and bool(owner_names(found)),
        }
    )


def _job(found):
    status = summary(found)
    # A UID differs between the clusters.
    status["uncountedTerminatedPods"] = bool(status.get("uncountedTerminatedPods"))
    return identity(found) | {"labels": None, "status": status}


def _cron(found):
    status = found["status"]
    return identity(found) | {
        "active": sorted(each["name"] for each in status.get("active", [])),
        "last": status.get("lastScheduleTime"),
        "succeeded": "lastSuccessfulTime" in status,
        "schedule": found["spec"]["schedule"],
    }


def is_settled(seen):
    return not any(
        each["terminating"] or each["status"]["uncountedTerminatedPods"]
        for each in seen["jobs"].values()
    )


def choose(random, seen):
    options = [partial(put_job, random.choice(list(SHAPES)))] * 2
    if "cron" in seen["crons"]:
        turn = list(map(yearly_at, TIMES)).index(seen["crons"]["cron"]["schedule"])
        options += [partial(miss, turn + 1)] * 2
    else:
        options.append(partial(put_cron, random.choice(["Allow", "Forbid", "Replace"])))
    if active := [look for look in seen["pods"] if '"active": true' in look]:
        options += [partial(end_pod, random.choice(active), random.choice([0, 0, 0, 1, 2, 3]))] * 8
    if ended := [look for look in seen["pods"] if '"active": false' in look]:
        options.append(partial(delete_pod, random.choice(ended)))
    if seen["jobs"]:
        name = random.choice(sorted(seen["jobs"]))
        options += [
            partial(change_job, name, {"suspend": "Suspended" not in seen["jobs"][name]["status"]}),
            partial(change_job, name, {"ttlSecondsAfterFinished": 0}),
            partial(delete, JOB, name, random.choice(POLICIES)),
        ]
    return random.choice(options)


def put_job(shape, api):
    api.ensure(JOB, manual_job(shape, **SHAPES[shape]))


def change_job(name, spec, api):
    edit(api, name, **spec)


def put_cron(policy, api):
    template = {"spec": job_spec(pod_spec=NOWHERE, backoffLimit=0)}
    # Start times have whole seconds, so only a limit of none prunes alike in both clusters.
    limits = {"successfulJobsHistoryLimit": 0, "failedJobsHistoryLimit": 100}
    spec = {"template": template, "concurrencyPolicy": policy, **limits}
    last_ran(api, "cron", yearly_at(TIMES[1]), TIMES[0], **spec)


def miss(turn, api):
    reschedule(api, "cron", TIMES[turn])


def _find(api, look):
    return next(found for found in api.list(POD) if _pod(found) == look)


def end_pod(look, code, api):
    finish(api, _find(api, look), code)


def delete_pod(look, api):
    api.delete(POD, _find(api, look))


def end_a_pod_of(name, code, api):
    finish(api, api.list(POD, f"job-name={name}", "status.phase=Pending")[0], code)


def end_the_run(api):
    end_a_pod_of(api.get(CRON_JOB, "cron")["status"]["active"][0]["name"], 0, api)


STORY = [
    partial(put_job, "queue"),
    partial(end_a_pod_of, "queue", 1),
    partial(end_a_pod_of, "queue", 0),
    partial(change_job, "queue", {"suspend": True, "ttlSecondsAfterFinished": 0}),
    partial(put_cron, "Forbid"),
    partial(end_the_run),
]

# Stock keeps their deleted pods for ever: see tests/differences.
EPILOGUE = [partial(delete, JOB, name, "Background") for name in ("rules", "per-index")]
