"""The pytest plugin, in pytest runs of their own."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml

from tests.support.commands import ROOT, survivors
from tests.support.waiting import becomes, eventually
from trimtab.sandbox.binaries import find_program, release_of

TAKES_THE_CLUSTER = "def test_it(kube_cluster): pass"


@contextlib.contextmanager
def started(directory, *flags, **variables):
    command = [sys.executable, "-m", "pytest", f"--basetemp={directory}/tmp", "-q", *flags]
    # The others are not under test, and take time to load.
    command += ["-p", "no:hypothesispytest", "-p", "no:asyncio"]
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("PYTEST_")}
    with subprocess.Popen(
        command,
        cwd=directory,
        env=inherited | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(directory, *flags, **variables):
    with started(directory, *flags, **variables) as process:
        return process.stdout.read()


@pytest.mark.packaging
def test_a_users_tests_beside_a_cluster_that_they_must_not_reach(tmp_path):
    shutil.copytree(ROOT / "tests/data/plugin", tmp_path, dirs_exist_ok=True)
    (tmp_path / "pytest.ini").write_text("[pytest]\ntrimtab_nodes = 7")
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        port = decoy.getsockname()[1]
        url = f"https://127.0.0.1:{port}"
        ambient = {
            "current-context": "real",
            "contexts": [{"name": "real", "context": {"cluster": "real", "user": "real"}}],
            "clusters": [{"name": "real", "cluster": {"server": url}}],
            "users": [{"name": "real", "user": {"token": "none"}}],
        }
        (tmp_path / "ambient").write_text(yaml.safe_dump(ambient))
        output = output_of(
            tmp_path,
            "usage.py",
            "--trimtab-nodes=2",
            DECOY=url,
            KUBECONFIG=str(tmp_path / "ambient"),
            KUBERNETES_SERVICE_HOST="127.0.0.1",
            KUBERNETES_SERVICE_PORT=str(port),
            HTTPS_PROXY=f"http://127.0.0.1:{port}",
        )
        decoy.setblocking(False)
        with pytest.raises(BlockingIOError):
            decoy.accept()
    assert re.findall(r"^(?:FAILED|ERROR) \S+", output, re.M) == [
        "FAILED usage.py::test_failing_on_purpose"
    ], output
    assert "1 failed, 11 passed" in output
    [logs] = re.findall(r"The logs are in (.*)", output)
    assert "create replicasets" in Path(logs, "trimtab.log").read_text()


@pytest.mark.packaging
def test_xdist_workers_have_a_cluster_each_and_nothing_survives_a_kill(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\ntrimtab_nodes = 0\ntrimtab_controllers =")
    (tmp_path / "test_it.py").write_text("""
import pathlib, threading

def test_it(kube_cluster, kube_namespace, worker_id):
    kube_cluster.kubectl("run", "needs-an-account", "--image=app", "-n", kube_namespace)
    assert kube_cluster.nodes.names() == []
    pathlib.Path(f"{worker_id}.kubeconfig").symlink_to(kube_cluster.kubeconfig)
    threading.Event().wait()
""")
    with started(tmp_path, "-n2", "--dist=each") as process:

        def both():
            assert process.poll() is None, process.stdout.read()
            found = {link.readlink() for link in tmp_path.glob("*.kubeconfig")}
            return len(found) == 2 and found

        kubeconfigs = eventually(both, timeout=180)
        children = psutil.Process(process.pid).children(recursive=True)
        commands = [" ".join(child.cmdline()) for child in children]
        assert sum("kube-apiserver --" in command for command in commands) == 2
        assert not [command for command in commands if "trimtab run" in command]
        process.kill()
        becomes(lambda: survivors(children), [])
    becomes(lambda: [path for path in kubeconfigs if path.parent.exists()], [])


def test_it_costs_other_tests_nothing_and_names_the_missing_extra(tmp_path):
    (tmp_path / "test_it.py").write_text(f"""
import sys

def test_other():
    ours = {{name for name in sys.modules if name.startswith("trimtab")}}
    assert ours == {{"trimtab", "trimtab.sandbox", "trimtab.sandbox.plugin"}}
    assert not {{"aiohttp", "kopf", "kubernetes", "pykube", "yaml"}} & sys.modules.keys()
    sys.modules["filelock"] = None

{TAKES_THE_CLUSTER}
""")
    output = output_of(tmp_path, "--trimtab-nodes=never-read")
    assert "1 passed, 1 error" in output
    assert "\nkube_cluster needs filelock: install 'trimtab[sandbox]'\n" in output


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--trimtab-kubernetes=1.12", "unknown Kubernetes version '1.12': choose from 1.31, "),
        ("--trimtab-controllers=replicasets", "unknown controller 'replicasets': did you mean"),
        ("--trimtab-nodes=-1", "invalid number of nodes '-1'"),
    ],
)
def test_a_bad_option(tmp_path, flag, message):
    (tmp_path / "test_it.py").write_text(TAKES_THE_CLUSTER)
    assert f"\nkube_cluster: {message}" in output_of(tmp_path, flag)


def test_spellings_of_a_version():
    assert [release_of(text) for text in ("1.33", " v1.33", "1.33.2")] == [
        "1.33.4",
        "1.33.4",
        "1.33.2",
    ]


@pytest.mark.packaging
def test_the_oldest_kubernetes(tmp_path):
    (tmp_path / "test_it.py").write_text("""
def test_it(kube_cluster, kube_namespace):
    assert kube_cluster.api.version == ("1", "31")
    kube_cluster.kubectl("create", "deployment", "web", "--image=app", "-n", kube_namespace)
    kube_cluster.kubectl("rollout", "status", "deploy/web", "-n", kube_namespace, "--timeout=60s")
""")
    assert "1 passed" in output_of(tmp_path, "--trimtab-kubernetes=1.31")
    newest = str(find_program("etcd").parent)
    refusal = output_of(tmp_path, "--trimtab-kubernetes=1.31", KUBEBUILDER_ASSETS=newest)
    assert "1.31.4 is asked for, but the API server is v1.34" in refusal
