"""A cluster with much that is broken. All is begun at once, so that the slow states ripen together.

Each namespace has one theme, and nothing here harms another namespace.
"""

import contextlib
import shlex
import signal

from tests.support.api import name_of, unique
from tests.support.objects import (
    HOLD,
    NOWHERE,
    config_map,
    define,
    named,
    new_kind,
    pod,
    pod_template,
)
from tests.support.waiting import eventually
from trimtab.diagnosis.shapes import WEBHOOK_KINDS
from trimtab.model.kinds import (
    CONFIG_MAP,
    CRD,
    CRON_JOB,
    DAEMON_SET,
    DEPLOYMENT,
    EVENT,
    JOB,
    NAMESPACE,
    NODE,
    POD,
    REPLICATION_CONTROLLER,
    RESOURCE_QUOTA,
    SERVICE,
    SERVICE_ACCOUNT,
    STATEFUL_SET,
    VOLUME_CLAIM,
    Kind,
)

VALIDATING = WEBHOOK_KINDS[1]
USER = "explainer"
BY_HAND = {"nodeName": "by-hand"}
"""On that node the tests write a pod's status, as its kubelet would."""
_FOR_AN_HOUR = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 3599}
_STOCK_FLAGS = (
    "--node-monitor-period=1s",
    "--node-startup-grace-period=1s",
    "--node-monitor-grace-period=24h",
    # It outlives being frozen.
    "--leader-elect-lease-duration=20m",
    "--leader-elect-renew-deadline=10m",
    "--leader-elect-retry-period=1s",
)


def workload(name, count=1, script=None, pod_spec=None, **spec):
    labels = {"app": name}
    spec |= {
        "selector": {"matchLabels": labels},
        "template": pod_template(labels, script, pod_spec),
    }
    return named(name) | {"spec": spec | ({} if count is None else {"replicas": count})}


def job_spec(script=None, pod_spec=None, **spec):
    return {
        "template": pod_template({}, script, {"restartPolicy": "Never", **(pod_spec or {})}),
        **spec,
    }


def service(name, selector, target=80):
    return named(name) | {
        "spec": {"selector": selector, "ports": [{"port": 80, "targetPort": target}]}
    }


def claim(name, **spec):
    size = {"requests": {"storage": "1Gi"}}
    return named(name) | {"spec": {"accessModes": ["ReadWriteOnce"], "resources": size, **spec}}


def mounting(name):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


def hold(api, kind, body, manager="backup-operator"):
    """Creates an object, has another field manager add a finalizer, and deletes it."""
    # The server tracks no managers for an object that began with no fields.
    created = api.create(kind, {"metadata": body["metadata"] | {"labels": {"app": "held"}}})
    path, patch = kind.path(api.namespace, body["metadata"]["name"]), {"finalizers": [HOLD]}
    api.request(
        "PATCH", path, {"metadata": patch}, "application/merge-patch+json", fieldManager=manager
    )
    api.delete(kind, created)
    return created


def warn(api, about, reason, message):
    subject = {
        "apiVersion": "v1",
        "kind": about.get("kind", "Pod"),
        **{k: about["metadata"][k] for k in ("namespace", "name", "uid")},
    }
    event = {"type": "Warning", "reason": reason, "message": message, "involvedObject": subject}
    api.create(EVENT, named(f"{name_of(about)}.{reason.lower()}") | event)


def dead_webhook(api, resource, *operations):
    """For one namespace. Its Service does not exist, so the server has no address to try."""
    webhook = {
        "name": f"{api.namespace}.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "resources": [resource],
                "operations": operations,
            }
        ],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": api.namespace}},
        "clientConfig": {"service": {"namespace": "default", "name": "uninstalled"}},
    }
    api.create(VALIDATING, named(api.namespace) | {"webhooks": [webhook]})


def forbid_deleting_config_maps(api):
    policies, bindings = (
        Kind(
            VALIDATING.group,
            "v1",
            f"ValidatingAdmission{name}",
            f"validatingadmission{plural}",
            False,
        )
        for name, plural in (("Policy", "policies"), ("PolicyBinding", "policybindings"))
    )
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    match = {
        "resourceRules": [rule | {"operations": ["DELETE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": api.namespace}},
    }
    refusal = {"expression": "false", "message": "settings are kept for ever"}
    spec = {"matchConstraints": match, "validations": [refusal]}
    api.create(policies, named(api.namespace) | {"spec": spec})
    binding = {"policyName": api.namespace, "validationActions": ["Deny"]}
    api.create(bindings, named(api.namespace) | {"spec": binding})


class World:
    def __init__(self, cluster):
        self.cluster, self.api = cluster, cluster.api
        self.kubeconfig = cluster.plane.kubeconfig_for(USER, "system:masters")
        # Stock's garbage collector learns of later kinds only every 30 s.
        self.widgets, self.gadgets = define(self.api, new_kind()), define(self.api, new_kind())
        self.relics = define(self.api, new_kind())
        ready = {"conditions": [{"type": "Ready", "status": "True"}]}
        closed = {"spec": {"unschedulable": True}}
        self.api.create(NODE, named("by-hand") | closed | {"status": ready})
        self.api.create(NODE, named("dead") | closed)
        self._refusals()
        self._deletions()
        self._workloads(self.space("work"))
        self._services(self.space("net"))
        self.space("calm").create(DEPLOYMENT, workload("web", 2))
        self.api.within("calm").create(SERVICE, service("web", {"app": "web"}))
        self.stock = cluster.start_stock(*_STOCK_FLAGS, controllers=None)

    def space(self, name=None, **labels):
        api = self.api.within(name or unique("t"))
        api.create(NAMESPACE, named(api.namespace, labels=labels))
        api.ensure(SERVICE_ACCOUNT, named("default"))
        return api

    def pod_of(self, namespace, app):
        return eventually(lambda: self.api.within(namespace).list(POD, f"app={app}"), 60)[0]

    def follow(self, report):
        """Runs the command that a report suggests."""
        program, *arguments = shlex.split(report["cause"]["command"])
        assert program == "kubectl" and arguments[-1] == f"--kubeconfig={self.kubeconfig}"
        return self.cluster.kubectl(*arguments[:-1])

    def restricted(self, *resources, verbs=("get", "list")):
        """The kubeconfig of a user who may read only these."""
        account = self.cluster.account([])
        self.cluster.bind(account, [{"apiGroups": ["*"], "resources": resources, "verbs": verbs}])
        return self.cluster.kubeconfig_of(account)

    @contextlib.contextmanager
    def frozen_manager(self):
        self.stock.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.stock.process.send_signal(signal.SIGCONT)

    def _refusals(self):
        quota = self.space("quota")
        hard = {"pods": "0"}
        quota.create(RESOURCE_QUOTA, named("small") | {"spec": {"hard": hard}})
        quota.patch(RESOURCE_QUOTA, "small", {"status": {"hard": hard, "used": hard}}, "status")
        quota.create(DEPLOYMENT, workload("web"))
        quota.create(STATEFUL_SET, workload("db"))
        quota.create(DAEMON_SET, workload("agent", None))
        quota.create(JOB, named("once") | {"spec": job_spec()})
        quota.create(SERVICE, service("web", {"app": "web"}))
        strict = self.space("strict", **{"pod-security.kubernetes.io/enforce": "restricted"})
        strict.create(DEPLOYMENT, workload("web"))
        hooked = self.space("hooked")
        dead_webhook(hooked, "pods", "CREATE")
        hooked.create(DEPLOYMENT, workload("web"))

    def _deletions(self):
        leaving = self.space("leaving")
        hold(leaving, self.widgets, named("kept"))
        config_map(leaving, "held", finalizers=["example.com/other"])
        guarded = self.space("guarded")
        config_map(guarded, "settings")
        dead_webhook(guarded, "configmaps", "DELETE")
        config_map(self.space("protected"), "settings")
        forbid_deleting_config_maps(self.api.within("protected"))
        held = self.space("held")
        hold(held, CONFIG_MAP, named("settings"))
        owner = config_map(held, "owner")
        config_map(held, "blocker", owner, finalizers=[HOLD])
        config_map(held, "bystander", owner, block=False, finalizers=[HOLD])
        held.delete(CONFIG_MAP, owner, "Foreground")
        held.create(VOLUME_CLAIM, claim("data"))
        held.create(POD, pod("user", spec=BY_HAND | mounting("data")))
        held.delete(VOLUME_CLAIM, "data")
        hold(self.space("relics"), self.relics, named("last"))
        self.api.delete(CRD, str(self.relics))
        for name in ("leaving", "guarded", "protected"):
            self.api.delete(NAMESPACE, name)

    def _workloads(self, api):
        for name, script, pod_spec in [
            ("nowhere", None, NOWHERE),
            ("crash", "exit=3", None),
            ("unready", "never-ready", None),
            ("slow", "start-after=1h", None),
            ("pull", None, BY_HAND),
            ("config", None, BY_HAND),
            ("stranded", None, {"nodeName": "dead", "tolerations": [_FOR_AN_HOUR]}),
        ]:
            api.create(DEPLOYMENT, workload(name, 1, script, pod_spec))
        api.create(DEPLOYMENT, workload("many", 5, pod_spec=NOWHERE))
        api.create(DEPLOYMENT, workload("late", 1, "start-after=1h", progressDeadlineSeconds=1))
        api.create(DEPLOYMENT, workload("paused", paused=True))
        api.create(STATEFUL_SET, workload("db", 3, "exit=3"))
        api.create(
            DAEMON_SET,
            workload("agent", None, "never-ready", {"nodeSelector": {"kubernetes.io/os": "linux"}}),
        )
        old = workload("old", 1, pod_spec=NOWHERE)
        old["spec"]["selector"] = {"app": "old"}
        api.create(REPLICATION_CONTROLLER, old)
        api.create(POD, pod("bare", script="exit=3"))
        api.create(VOLUME_CLAIM, claim("unbound", storageClassName="absent"))
        api.create(POD, pod("needy", spec=mounting("unbound")))
        for name, spec in {
            "failed": job_spec("exit=7", backoffLimit=0),
            "overdue": job_spec(activeDeadlineSeconds=1),
            "suspended": job_spec(suspend=True),
            "running": job_spec("never-ready"),
            "done": job_spec("exit=0"),
        }.items():
            api.create(JOB, named(name) | {"spec": spec})
        for name, schedule, more in [
            ("often", "@every 1s", {"concurrencyPolicy": "Forbid"}),
            ("yearly", "@yearly", {}),
            ("never", "0 0 30 2 *", {}),
            ("off", "@yearly", {"suspend": True}),
        ]:
            template = {"spec": job_spec(pod_spec=NOWHERE)}
            api.create(
                CRON_JOB,
                named(name) | {"spec": {"schedule": schedule, "jobTemplate": template, **more}},
            )

    def _services(self, api):
        ported = {
            "containers": [
                {"name": "main", "image": "app", "ports": [{"name": "http", "containerPort": 80}]}
            ]
        }
        api.create(POD, pod("shop", {"app": "shop", "tier": "front"}, spec=ported))
        api.create(POD, pod("other", {"app": "billing", "tier": "back"}))
        api.create(POD, pod("sick", {"app": "sick"}, "never-ready"))
        api.create(SERVICE, service("fine", {"app": "shop"}, "http"))
        api.create(SERVICE, service("typo", {"app": "shpo", "tier": "front"}))
        api.create(SERVICE, service("sick", {"app": "sick"}))
        api.create(SERVICE, service("port", {"app": "shop"}, "https"))
        api.create(SERVICE, service("manual", None))
