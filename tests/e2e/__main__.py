"""Fetches and builds all that needs the network, then runs the tests where there is none."""

import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.e2e import images, isolation
from tests.e2e.node import CNI_PLUGINS
from tests.e2e.release import helm_program
from trimtab.model.errors import UserError

DEBIAN_PACKAGES = {
    "busybox": "busybox-static",
    "containerd": "containerd",
    "debootstrap": "debootstrap",
    "ip": "iproute2",
    "runc": "runc",
    f"{CNI_PLUGINS}/ptp": "containernetworking-plugins",
    f"{images.BUILDAH_HELPERS}/netavark": "netavark",
}


def main(pytest_arguments):
    if os.geteuid() != 0:
        raise UserError("a kubelet needs root")
    if Path("/sys/fs/cgroup/cgroup.controllers").exists():
        raise UserError("the node is set up for cgroup v1, and this machine has only v2")
    if missing := [name for path, name in DEBIAN_PACKAGES.items() if not shutil.which(path)]:
        raise UserError(f"install Debian's {' '.join(missing)}")
    helm_program()
    with tempfile.TemporaryDirectory(prefix="trimtab-e2e-") as scratch:
        archives = images.build_all(Path(scratch))
        pytest = [
            sys.executable,
            "-m",
            "pytest",
            *map(str, Path(__file__).parent.glob("test_*.py")),
        ]
        # What a killed test leaves in its temporary directory then goes with ours.
        variables = {images.ARCHIVES: str(archives), "TMPDIR": scratch}
        return isolation.run([*pytest, "--exitfirst", "--verbose", *pytest_arguments], variables)


if __name__ == "__main__":
    for request in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(request, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:]))
    except UserError as error:
        sys.exit(f"e2e: {error}")
    except KeyboardInterrupt:
        sys.exit("e2e: interrupted")
