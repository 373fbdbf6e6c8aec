"""What the fixture `kube_cluster` gives to a test."""

import inspect
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pykube

from trimtab.sandbox.cluster import Sandbox
from trimtab.sandbox.kubectl import KubectlError, run_kubectl
from trimtab.sandbox.manifests import Manifest, apply_manifests
from trimtab.sandbox.nodes.control import Nodes

V = TypeVar("V")

_NOT_YET = (AssertionError, LookupError, KubectlError, pykube.ObjectDoesNotExist)
_FIRST_POLL, _SLOWEST_POLL = 0.05, 0.3
_DIAGNOSIS_TIMEOUT = 60


class WaitTimeout(AssertionError):
    """A condition has not come true in time. The message says what is stuck, and why."""


class KubeCluster:
    """A real API server with Trimtab's controllers and simulated nodes."""

    def __init__(self, sandbox: Sandbox, test_namespace: Callable[[], str | None]) -> None:
        self._sandbox = sandbox
        self._test_namespace = test_namespace
        self.kubeconfig: Path = sandbox.plane.kubeconfig
        """The administrator's."""
        self.api = pykube.HTTPClient(pykube.KubeConfig.from_file(str(self.kubeconfig)), timeout=60)
        # Otherwise proxy variables and ~/.netrc would apply to loopback.
        self.api.session.trust_env = False
        self.nodes: Nodes = sandbox.nodes

    def kubectl(self, *args: str | os.PathLike[str]) -> str:
        """Returns the standard output, or raises KubectlError with the standard error."""
        __tracebackhide__ = True
        return run_kubectl(self._sandbox.plane, *args)

    def apply(self, *manifests: Manifest, namespace: str | None = None) -> None:
        """Applies files, directories, YAML text or dicts. Returns when their CRDs are served."""
        __tracebackhide__ = True
        apply_manifests(self._sandbox.plane, manifests, namespace)

    def wait(
        self,
        condition: Callable[[], V | None],
        *,
        timeout: float = 30,
        about: str | None = None,
        namespace: str | None = None,
    ) -> V:
        """Returns the condition's first true value, or raises WaitTimeout with a diagnosis.

        A failed assertion, a missing key or object, and a failed kubectl count as "not yet".
        The diagnosis is of the object `about`, given as KIND/NAME, or else of all that is stuck.
        It looks in `namespace`, or else in the test's `kube_namespace`.
        """
        __tracebackhide__ = True
        if not callable(condition):
            raise TypeError(f"the condition must be a function, not the value {condition!r}")
        deadline, pause = time.monotonic() + timeout, _FIRST_POLL
        while True:
            self._sandbox.check()
            cause = None
            try:
                value = condition()
            except _NOT_YET as error:
                cause, last = error, f"raised {type(error).__name__}: {error}"
            else:
                if inspect.iscoroutine(value):
                    value.close()
                    raise TypeError("the condition must not be async: nothing would await it")
                if value:
                    return value
                last = f"returned {value!r}"
            if (left := deadline - time.monotonic()) <= 0:
                diagnosis = self._diagnose(about, namespace or self._test_namespace())
                message = f"after {timeout:g} s the condition still {last}\n\n{diagnosis}"
                raise WaitTimeout(message) from cause
            time.sleep(min(pause, left))
            pause = min(1.25 * pause, _SLOWEST_POLL)

    def _diagnose(self, about: str | None, namespace: str | None) -> str:
        scope = ["-n", namespace] if namespace else [] if about else ["-A"]
        words = ["explain", *([about] if about else []), *scope]
        command = [sys.executable, "-P", "-m", "trimtab", *words, f"--kubeconfig={self.kubeconfig}"]
        try:
            done = self._sandbox.processes.run(command, timeout=_DIAGNOSIS_TIMEOUT)
            answer = (done.stdout + done.stderr).rstrip()
        except subprocess.TimeoutExpired:
            answer = f"no answer in {_DIAGNOSIS_TIMEOUT} s"
        return f"$ trimtab {' '.join(words)}\n{answer}"
