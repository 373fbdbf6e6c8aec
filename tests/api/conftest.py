"""Operators that run in a thread of the test's process, so that the test can call the API."""

import contextlib
import logging
import threading

import kopf
import pytest
from kopf.testing import KopfRunner

from tests.support.api import unique
from tests.support.objects import named
from tests.support.waiting import eventually
from trimtab.model.kinds import ACCESS_REVIEW, SERVICE_ACCOUNT, Kind

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture(autouse=True)
def registry():
    """Kopf's is global, and so are the logs that `kopf run` sets up."""
    root = logging.getLogger()
    before, level, handlers = kopf.get_default_registry(), root.level, set(root.handlers)
    kopf.set_default_registry(kopf.OperatorRegistry())
    yield
    kopf.set_default_registry(before)
    root.setLevel(level)
    root.handlers[:] = [h for h in root.handlers if h in handlers or "kopf" not in repr(type(h))]


@pytest.fixture
def tenant(bare, space):
    """Gives a kubeconfig with rights to these resources in the test's namespace, and no others."""

    def kubeconfig(*resources, server=""):
        name = unique("tenant")
        space.create(SERVICE_ACCOUNT, named(name))
        rules = [{"apiGroups": ["*"], "resources": list(resources), "verbs": ["*"]}]
        space.create(Kind(RBAC, "v1", "Role", "roles"), named(name) | {"rules": rules})
        binding = {
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": space.namespace, "name": name}],
        }
        space.create(Kind(RBAC, "v1", "RoleBinding", "rolebindings"), named(name) | binding)
        asked = {"namespace": space.namespace, "verb": "list", "resource": resources[0]}
        user = f"system:serviceaccount:{space.namespace}:{name}"
        review = {"spec": {"user": user, "resourceAttributes": asked}}
        eventually(lambda: bare.api.create(ACCESS_REVIEW, review)["status"]["allowed"])
        token = bare.token(name, space.namespace)
        return bare.plane.write_kubeconfig({"token": token}, server=server)

    return kubeconfig


@pytest.fixture
def operator(bare, space, monkeypatch):
    """Runs all that the test has declared, in the test's namespace unless flags are given."""

    @contextlib.contextmanager
    def run(*flags, kubeconfig=None):
        kubeconfig = kubeconfig or bare.plane.kubeconfig_for("operator", "system:masters")
        monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
        for timing, value in [("RETRY_PERIOD", "200ms"), ("RENEW_DEADLINE", "10s")]:
            monkeypatch.setenv(f"TRIMTAB_LEADER_ELECT_{timing}", value)
        started = threading.Event()
        kopf.on.startup(id=unique("test"))(lambda **_: started.set())
        kopf.on.login(id="test")(kopf.login_with_kubeconfig)
        flags = flags or ("-n", space.namespace)
        with KopfRunner(["run", "--standalone", *flags], timeout=60) as runner:
            eventually(lambda: started.is_set() or runner.future.done())
            yield runner

    return run
