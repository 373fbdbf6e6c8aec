"""Under --use-service-account-credentials, each controller writes as itself."""

from tests.support.cluster import BUILT_IN, WORKLOADS
from tests.support.networking import endpoints, service, subset
from tests.support.objects import config_map, named, pod_template, replicas
from tests.support.waiting import becomes
from trimtab.model.kinds import (
    ACCESS_REVIEW,
    CONFIG_MAP,
    CRON_JOB,
    DAEMON_SET,
    DEPLOYMENT,
    ENDPOINTS,
    NAMESPACE,
    REPLICA_SET,
    REPLICATION_CONTROLLER,
    SERVICE,
    STATEFUL_SET,
)
from trimtab.rbac import declared_permissions
from trimtab.runtime.catalog import select, stock_names


def test_each_controller_of_workloads_writes_under_its_own_account(bare):
    bare.start("trimtab")
    mark, api = bare.audit.mark(), bare.api.new_namespace()
    for kind, name in [(REPLICA_SET, "web"), (REPLICATION_CONTROLLER, "old")]:
        api.create(kind, replicas(kind, name, 1))
    for kind in (DEPLOYMENT, STATEFUL_SET, DAEMON_SET):
        api.create(kind, replicas(REPLICA_SET, kind.plural, 1))
    template = pod_template({}, "exit=0", {"restartPolicy": "Never"})
    job = {"spec": {"template": template, "ttlSecondsAfterFinished": 0}}
    api.create(CRON_JOB, named("often") | {"spec": {"schedule": "@every 2s", "jobTemplate": job}})
    api.create(SERVICE, service())
    api.create(SERVICE, service("manual", selector=None))
    api.create(ENDPOINTS, endpoints(subset("192.0.2.1"), name="manual"))
    config_map(api, "child", config_map(api, "owner"))
    api.delete(CONFIG_MAP, "owner")

    def accounts():
        return {w.user.split(":")[-1] for w in bare.audit.writes(mark, namespace=api.namespace)}

    expected = {stock_names(name).account for name in select(WORKLOADS).names}
    becomes(accounts, expected - {"namespace-controller"})
    api.delete(NAMESPACE, api.namespace)
    becomes(lambda: api.get(NAMESPACE, api.namespace), None)
    becomes(accounts, expected)


def test_stocks_roles_grant_all_that_the_controllers_declare(bare):
    """The scenarios pass with the declared rights alone, so they pass under kubeadm's too."""

    def refused(name, permission, verb):
        resource, _, subresource = permission.resource.partition("/")
        asked = {"group": permission.group, "resource": resource, "subresource": subresource}
        user = f"system:serviceaccount:kube-system:{stock_names(name).account}"
        spec = {
            "user": "system:kube-controller-manager" if verb in ("list", "watch") else user,
            "resourceAttributes": asked | {"verb": verb},
        }
        return not bare.api.create(ACCESS_REVIEW, {"metadata": {}, "spec": spec})["status"][
            "allowed"
        ]

    assert [
        (name, verb, permission.resource)
        for name in BUILT_IN
        for permission in declared_permissions([name])
        for verb in permission.verbs
        if refused(name, permission, verb)
    ] == []
