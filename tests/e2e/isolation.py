"""Runs a command where a kubelet can neither see nor change the host's network and settings."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.api import unique
from tests.support.waiting import eventually

NODE_ADDRESS = "10.96.0.1"
"""Also the address of the Service "kubernetes", so that pods reach it without a kube-proxy."""

_TETHERED = ["setpriv", "--pdeathsig=KILL"]
_NAMESPACES = ["--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup"]
_PRIVATE_DIRECTORIES = ["/run", "/var/log", "/var/lib"]
# The kubelet writes these unless it finds them so, and they belong to no namespace.
_WANTED_BY_KUBELET = {"vm/overcommit_memory": 1, "kernel/panic": 10, "kernel/panic_on_oops": 1}


@contextlib.contextmanager
def start(command, variables, **options):
    """The command ends with the block, and the kernel then ends all that it has started."""
    unshare = ["unshare", *_NAMESPACES, "--fork", "--kill-child", "--mount-proc"]
    first = [sys.executable, "-m", __spec__.name, *command]
    with (
        _own_cgroups() as cgroups,
        subprocess.Popen(
            [*_TETHERED, *unshare, *first],
            env=os.environ | variables,
            preexec_fn=lambda: [_join(cgroup) for cgroup in cgroups],
            **options,
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def run_builder(command, **options):
    """With the host's network. Builders mount things, and keep state in /var whatever one asks."""
    unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    script = 'mount -n -t tmpfs tmpfs /var/lib && mount -n -t tmpfs tmpfs /var/cache && exec "$@"'
    in_namespaces = [*_TETHERED, *unshare, "sh", "-c", script, "sh"]
    return subprocess.run([*in_namespaces, *command], **options).returncode


def _hierarchies():
    """Where each cgroup hierarchy is mounted, and this process's path in it."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        for _, point, type_, options, *_ in mounts:
            has_them = set(controllers.split(",")) <= set(options.split(","))
            if (type_ == "cgroup" and has_them) or (type_ == "cgroup2" and not controllers):
                yield Path(point), path.lstrip("/")
                break


@contextlib.contextmanager
def _own_cgroups():
    """Below the caller's, so that its limits hold for the containers too."""
    with contextlib.ExitStack() as stack:
        own = unique("trimtab-e2e")
        cgroups = [point / path / own for point, path in _hierarchies()]
        for cgroup in cgroups:
            cgroup.mkdir()
            stack.callback(_remove, cgroup)
            for name in ("cpuset.cpus", "cpuset.mems"):
                if (cgroup / name).exists():
                    (cgroup / name).write_text((cgroup.parent / name).read_text())
        yield cgroups


def _join(cgroup):
    (cgroup / "cgroup.procs").write_text("0")


def _remove(cgroup):
    """The kernel refuses while a process is left, so this also shows that none is."""

    def removed(directory):
        try:
            directory.rmdir()
        except OSError as error:
            raise AssertionError(f"cannot remove {directory}: {error.strerror}") from None
        return True

    for directory, _, _ in os.walk(cgroup, topdown=False):
        eventually(lambda directory=directory: removed(Path(directory)))


def _call(*command):
    subprocess.run(command, check=True)


def _mount(*arguments):
    _call("mount", "--no-mtab", *arguments)


def _furnish():
    # unshare has cut the mounts off from the host's. The kubelet wants them shared from here on.
    _mount("--make-rshared", "/")
    for directory in _PRIVATE_DIRECTORIES:
        _mount("-t", "tmpfs", "tmpfs", directory)
    # kubeadm writes to /etc/kubernetes, where the host may have nothing to mount over.
    _call("cp", "--archive", "/etc", "/run/etc")
    _call("rm", "--recursive", "--force", "/run/etc/kubernetes")
    _mount("--bind", "/run/etc", "/etc")
    for directory in ("/proc/sys/vm", "/proc/sys/kernel"):
        _mount("--bind", "-o", "ro", directory, directory)
    for setting, value in _WANTED_BY_KUBELET.items():
        stand_in = Path("/run") / setting.replace("/", ".")
        stand_in.write_text(f"{value}\n")
        _mount("--bind", stand_in, f"/proc/sys/{setting}")
    _call("ip", "link", "add", "node", "type", "veth", "peer", "name", "nowhere")
    _call("ip", "address", "add", f"{NODE_ADDRESS}/32", "dev", "node")
    for link in ("lo", "node", "nowhere"):
        _call("ip", "link", "set", link, "up")


def _remount_cgroups():
    """A mount that is made in a cgroup namespace shows nothing above that namespace's root."""
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, point, type_, options, *_ = line.split()
        if type_ in ("cgroup", "cgroup2"):
            _call("umount", "--no-mtab", point)
            _mount("-t", type_, "-o", options, type_, point)


def _be_init(command):
    """Container shims detach themselves, and the first process must collect them."""
    tests = subprocess.Popen(command)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while (ended := os.wait())[0] != tests.pid:
        pass
    return os.waitstatus_to_exitcode(ended[1])


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("This would mount over the host's directories: run `make e2e`.")
    _remount_cgroups()
    _furnish()
    sys.exit(_be_init(sys.argv[1:]))
