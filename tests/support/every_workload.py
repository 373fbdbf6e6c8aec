"""A namespace with every kind of workload, and some in mid-rollout."""

from tests.support.networking import service
from tests.support.objects import active_pods, is_ready, named, pod_template, replicas
from tests.support.waiting import becomes
from trimtab.model.kinds import (
    CRON_JOB,
    DAEMON_SET,
    DEPLOYMENT,
    JOB,
    POD,
    REPLICA_SET,
    REPLICATION_CONTROLLER,
    SERVICE,
    STATEFUL_SET,
)

ROLLING = {"deployment": DEPLOYMENT, "statefulset": STATEFUL_SET, "daemonset": DAEMON_SET}
AWKWARD = 'a < b && c > "d" \\ \u00e9\u65e5\U0001f600 \u2028\t\x7f'


def template(name, image="app", script=None, **spec):
    container = {
        "name": "main",
        "image": image,
        "env": [{"name": "TEXT", "value": AWKWARD}, {"name": "EMPTY", "value": ""}],
        "resources": {
            "requests": {"cpu": "0.1", "memory": "1e6"},
            "limits": {"cpu": "1000m", "memory": "1024Mi", "ephemeral-storage": 1073741824},
        },
    }
    spec |= {"containers": [container], "volumes": [{"name": "scratch", "emptyDir": {}}]}
    return pod_template({"app": name}, script, spec, annotations={"note": AWKWARD})


def workload(kind, name):
    body = replicas(REPLICA_SET, name, 3, template(name))
    if kind == DAEMON_SET:
        del body["spec"]["replicas"]
    return body


def populate(api):
    for prefix, kind in ROLLING.items():
        for name in (f"{prefix}-settled", f"{prefix}-rolling"):
            api.create(kind, workload(kind, name))
            api.create(SERVICE, service(name, selector={"app": name}))
    for kind, name in [(REPLICA_SET, "set"), (REPLICATION_CONTROLLER, "old")]:
        api.create(kind, replicas(kind, name, 1, template(name)))
    job = {"template": template("job", restartPolicy="Never"), "parallelism": 2, "completions": 3}
    api.create(JOB, named("plain") | {"spec": job})
    api.create(JOB, named("indexed") | {"spec": job | {"completionMode": "Indexed"}})
    yearly = {"schedule": "@yearly", "jobTemplate": {"spec": job}, "suspend": True}
    api.create(CRON_JOB, named("yearly") | {"spec": yearly | {"concurrencyPolicy": "Forbid"}})
    missed = {"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}}
    api.patch(CRON_JOB, "yearly", missed, "status")
    api.patch(CRON_JOB, "yearly", {"spec": {"suspend": False}})
    becomes(lambda: sum(map(is_ready, api.list(POD))), 6 * 3 + 2 + 3 * 2, timeout=60)
    for prefix, kind in ROLLING.items():
        stuck = template(f"{prefix}-rolling", "v2", "never-ready")
        api.patch(kind, f"{prefix}-rolling", {"spec": {"template": stuck}})
    becomes(lambda: len(unready(api)), len(ROLLING), timeout=60)


def unready(api):
    return [p for p in active_pods(api) if p["status"]["phase"] == "Running" and not is_ready(p)]
