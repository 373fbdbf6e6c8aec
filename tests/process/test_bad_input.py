"""Each mistake gets one line that names the cause and the remedy."""

import subprocess
import sys

import pytest
import yaml

from tests.support.cluster import MANAGERS_OWN
from tests.support.commands import KOPF, TRIMTAB, refusal
from tests.support.objects import replicas
from tests.support.waiting import becomes, eventually
from trimtab.model.kinds import POD, REPLICA_SET
from trimtab.model.permissions import allow
from trimtab.rbac import declared_permissions
from trimtab.sandbox.processes import free_ports

RUN = [*TRIMTAB, "run", "--controllers=replicaset"]
KOPF_RUN = [*KOPF, "run", "-A", "-m", "trimtab.manager"]


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--controllers=replicaste", ["'replicaste'", "did you mean 'replicaset'"]),
        ("--controllers=*,-nonsense", ["unknown controller 'nonsense'", "choose from"]),
        ("--controllers=route", ["no node-route controller", "kube-controller-manager"]),
        ("--controllers=-namespace", ["turns nothing on", "'*'"]),
        ("--controllers=\x1b[2J", ["\\x1b[2J"]),
        ("--kube-api-qp=3", ["--kube-api-qp", "--kube-api-qps"]),
        ("--namespace-settle=5", ["--namespace-settle", "'5'", "such as"]),
        ("--concurrent_rc_syncs=0", ["--concurrent-rc-syncs", "at least 1"]),
        ("--leader-elect=maybe", ["--leader-elect", "true or false"]),
        ("--leader-elect-renew-deadline=20s", ["out of order", "--leader-elect-lease-duration"]),
        ("--leader-elect-resource-lock=endpoints", ["expected leases"]),
        ("--leader-elect-resource-name=default", ["pause other Kopf operators"]),
        ("--leader-elect-resource-name=a,b=c", ["lower-case letters"]),
        ("--cloud-provider=aws", ["--cloud-provider", "no cloud controllers", "external"]),
        ("--bind-address=localhost", ["an IP address"]),
        ("--kubeconfig=/no/such/file", ["no kubeconfig at /no/such/file", "--kubeconfig"]),
    ],
)
def test_a_bad_flag(flag, words):
    line = refusal([*TRIMTAB, "run", flag], TRIMTAB_CONTROLLERS="replicaset")
    assert [word for word in words if word not in line] == [], line


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"TRIMTAB_CONTROLLERS": "replicaste"}, "did you mean 'replicaset'"),
        ({"TRIMTAB_NAMESPACE_SETTLE": "soon"}, "'soon' for TRIMTAB_NAMESPACE_SETTLE"),
        ({"KUBECONFIG": "/no/such/file"}, "no kubeconfig at /no/such/file"),
    ],
)
def test_a_bad_variable_under_kopf(variables, words):
    assert words in refusal(KOPF_RUN, **variables)


def test_kopf_for_one_namespace():
    command = [*KOPF, "run", "-n", "default", "-m", "trimtab.controllers.replicaset"]
    assert "pass -A" in refusal(command)


def test_an_unreachable_server(bare):
    server = f"https://127.0.0.1:{free_ports(1)[0]}"
    line = refusal([*RUN, f"--kubeconfig={bare.plane.kubeconfig}", f"--master={server}"])
    assert f"cannot reach the API server at {server}" in line


def test_a_server_that_the_ca_does_not_vouch_for(bare, tmp_path):
    document = yaml.safe_load(bare.plane.kubeconfig.read_text())
    del document["clusters"][0]["cluster"]["certificate-authority-data"]
    (tmp_path / "config").write_text(yaml.safe_dump(document))
    assert "certificate verify failed" in refusal([*RUN, f"--kubeconfig={tmp_path}/config"])


def test_rejected_credentials(bare):
    line = refusal([*RUN, f"--kubeconfig={bare.plane.write_kubeconfig({'token': 'wrong-t0ken'})}"])
    assert "rejects the credentials" in line
    assert "wrong-t0ken" not in line


@pytest.mark.parametrize(
    ("content", "words"), [(None, "No such file"), ("text", "no certificate"), ("key", "private")]
)
def test_a_bad_root_ca_file(bare, tmp_path, content, words):
    path, pair = tmp_path / "ca.crt", bare.plane.authority.files
    if content:
        both = pair.certificate.read_text() + pair.key.read_text()
        path.write_text(both if content == "key" else content)
    flags = [f"--kubeconfig={bare.plane.kubeconfig}", f"--root-ca-file={path}"]
    assert words in refusal([*RUN, "--controllers=root-ca-cert-publisher", *flags])


@pytest.mark.parametrize(
    ("verb", "kind"),
    [("list", POD), ("list", REPLICA_SET), ("watch", REPLICA_SET), ("create", POD)],
    ids=str,
)
def test_a_missing_permission_is_named_and_waited_for(bare, space, verb, kind):
    held = [
        allow(kind, *(v for v in permission.verbs if v != verb))
        if permission.resource == kind.plural
        else permission
        for permission in declared_permissions(["replicaset"])
    ]
    account = bare.account([*held, *MANAGERS_OWN])
    space.create(REPLICA_SET, replicas(REPLICA_SET, "web", 1))
    manager = bare.start_trimtab(
        controllers=["replicaset"], kubeconfig=bare.kubeconfig_of(account), wait=False
    )

    def reported():
        lines = manager.output().splitlines()
        return any("controller replicaset" in x and f"cannot {verb} {kind}" in x for x in lines)

    eventually(reported)
    if verb != "watch":
        assert space.list(POD) == []
    bare.grant(account, [allow(kind, verb)])
    becomes(lambda: len(space.list(POD)), 1)
    assert "Traceback" not in manager.output()


def test_importing_the_package_loads_no_handler():
    code = "import sys, trimtab; print(sorted(m for m in sys.modules if m.startswith('kopf')))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
