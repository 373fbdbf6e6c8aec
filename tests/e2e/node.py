"""A control plane with a scheduler, and one real node. It knows nothing of controller managers."""

import contextlib
import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

from tests.e2e.images import ARCHIVES, BUSYBOX
from tests.e2e.isolation import NODE_ADDRESS
from tests.support.audit import Audit
from tests.support.cluster import Cluster
from tests.support.objects import is_ready
from trimtab.model.kinds import NODE
from trimtab.sandbox.binaries import find_program
from trimtab.sandbox.control_plane import ControlPlane
from trimtab.sandbox.processes import Processes

NODE_NAME = "real"
CNI_PLUGINS = "/usr/lib/cni"
POD_LOGS = Path("/var/log/pods")

_SOCKET = "/run/containerd/containerd.sock"
_CONTAINERD = f"""
version = 2
# These would load kernel modules, or write to the host's /opt.
disabled_plugins = [
    "io.containerd.internal.v1.opt",
    "io.containerd.snapshotter.v1.aufs",
    "io.containerd.snapshotter.v1.overlayfs",
]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
containerd.snapshotter = "native"
cni.bin_dir = "{CNI_PLUGINS}"
cni.conf_dir = "/run/cni"
"""
_ADDRESSES = {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
_NETWORK = {"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": _ADDRESSES}]}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{_SOCKET}",
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
    # It then carries on where the kernel's settings are read-only.
    "featureGates": {"KubeletInUserNamespace": True},
    # An image that was collected could not be pulled again.
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
}


@contextlib.contextmanager
def start_control_plane(*apiserver_flags):
    """Pods can reach it. It has no CRD, no manager and no node yet."""
    assert ARCHIVES in os.environ, "These tests need namespaces of their own: run `make e2e`."
    with contextlib.closing(Processes()) as processes:
        audit = Audit(processes.directory)
        admission = (
            "--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement"
        )
        flags = [*audit.flags, admission, *apiserver_flags]
        plane = ControlPlane(processes, flags, NODE_ADDRESS, 443)
        scheduler = [
            find_program("kube-scheduler"),
            f"--kubeconfig={plane.kubeconfig_for('system:kube-scheduler')}",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        processes.start("kube-scheduler", scheduler)
        yield Cluster(SimpleNamespace(plane=plane, processes=processes), audit, "generated")


def start_node(cluster, *login_flags):
    """The flags tell the kubelet how to log in. Returns when the node is Ready."""
    _start_containerd(cluster.processes)
    settings = cluster.processes.directory / "kubelet.json"
    settings.write_text(json.dumps(_KUBELET))
    identity = [f"--hostname-override={NODE_NAME}", f"--node-ip={NODE_ADDRESS}"]
    command = [find_program("kubelet"), f"--config={settings}", *identity, *login_flags]
    kubelet = cluster.processes.start("kubelet", command)
    kubelet.wait_until(lambda: is_ready(cluster.api.get(NODE, NODE_NAME) or {}))


def _start_containerd(processes):
    Path("/run/cni").mkdir()
    Path("/run/cni/pods.conflist").write_text(json.dumps(_NETWORK))
    settings = processes.directory / "containerd.toml"
    settings.write_text(_CONTAINERD)
    containerd = processes.start("containerd", ["containerd", f"--config={settings}"])
    containerd.wait_until(lambda: "successfully booted" in containerd.output())
    load = ["ctr", f"--address={_SOCKET}", "--namespace=k8s.io", "images", "import"]
    for archive in Path(os.environ[ARCHIVES]).iterdir():
        subprocess.run([*load, "--snapshotter=native", archive], check=True)
