"""kubectl, bound to a sandbox."""

import os
import shlex
import subprocess

from trimtab.sandbox.binaries import find_program
from trimtab.sandbox.control_plane import ControlPlane


class KubectlError(subprocess.CalledProcessError):
    """kubectl has failed. It has `returncode`, `stdout` and `stderr`."""

    def __str__(self) -> str:
        return f"{shlex.join(self.cmd)} ended with code {self.returncode}:\n{self.stderr.strip()}"


def run_kubectl(plane: ControlPlane, *arguments: str | os.PathLike[str]) -> str:
    __tracebackhide__ = True
    words = [os.fspath(argument) for argument in arguments]
    # Variables, since a kubectl plugin's name must come before any flag.
    variables = {
        "KUBECONFIG": str(plane.kubeconfig),
        "KUBECACHEDIR": str(plane.processes.directory / "kubectl"),
        "KUBERC": "off",
    }
    done = plane.processes.run([find_program("kubectl", plane.version), *words], variables)
    if done.returncode:
        raise KubectlError(done.returncode, ["kubectl", *words], done.stdout, done.stderr)
    return done.stdout
