"""Points this process's Kubernetes clients, and its children's, at a sandbox for a while."""

import contextlib
import importlib
import os
import sys
from collections.abc import Hashable, Iterator
from typing import NoReturn

import pykube
import pytest

from trimtab.sandbox.control_plane import ControlPlane

# Each of these wins over KUBECONFIG in some client.
_OVERRIDES = (
    "KUBERNETES_SERVICE_",
    "KUBERNETES_MASTER",
    "PYKUBE_",
    "HELM_KUBE",
    "TRIMTAB_KUBECONFIG",
    "TRIMTAB_CONTEXT",
    "TRIMTAB_MASTER",
)
# They read KUBECONFIG once, on import, and keep the last configuration that was loaded.
_GENERATED_CLIENTS = ("kubernetes", "kubernetes.aio", "kubernetes_asyncio")
_LOCATION = "KUBE_CONFIG_DEFAULT_LOCATION"


class Redirection:
    """In force as long as anything holds it."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._holders: set[Hashable] = set()
        self._undo = contextlib.ExitStack()

    @property
    def in_force(self) -> bool:
        return bool(self._holders)

    def hold(self, holder: Hashable) -> None:
        if not self._holders:
            self._undo.enter_context(_redirected(self._plane))
        self._holders.add(holder)

    def release(self, holder: Hashable) -> None:
        self._holders.discard(holder)
        if not self._holders:
            self._undo.close()


@contextlib.contextmanager
def _redirected(plane: ControlPlane) -> Iterator[None]:
    for module in ("kubernetes.client", "kubernetes.config"):
        importlib.import_module(module)
    loaded = _loaded_clients()
    try:
        with pytest.MonkeyPatch.context() as patch:
            _redirect_variables(patch, plane)
            # In a pod, pykube and Kopf would try its account first.
            patch.setattr(pykube.KubeConfig, "from_service_account", _no_account)
            for package in loaded:
                _redirect_client(patch, package, plane)
            yield
    finally:
        for package in _loaded_clients() - loaded:
            _reset_client(package)


def _redirect_variables(patch: pytest.MonkeyPatch, plane: ControlPlane) -> None:
    for name in [name for name in os.environ if name.startswith(_OVERRIDES)]:
        patch.delenv(name)
    patch.setenv("KUBECONFIG", str(plane.kubeconfig))
    if any(name.lower() in ("https_proxy", "http_proxy", "all_proxy") for name in os.environ):
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        for name in ("no_proxy", "NO_PROXY") if exempt != "*" else ():
            patch.setenv(name, f"{exempt},127.0.0.1" if exempt else "127.0.0.1")


def _no_account(*_: object, **__: object) -> NoReturn:
    raise FileNotFoundError("a test that takes kube_cluster has no service account")


def _loaded_clients() -> set[str]:
    return {package for package in _GENERATED_CLIENTS if f"{package}.config" in sys.modules}


def _redirect_client(patch: pytest.MonkeyPatch, package: str, plane: ControlPlane) -> None:
    for module in (f"{package}.config", f"{package}.config.kube_config"):
        patch.setattr(sys.modules[module], _LOCATION, str(plane.kubeconfig), raising=False)
    client = importlib.import_module(f"{package}.client")
    configuration = client.Configuration(host=plane.url)
    configuration.ssl_ca_cert = str(plane.authority.files.certificate)
    configuration.cert_file = str(plane.admin.certificate)
    configuration.key_file = str(plane.admin.key)
    patch.setattr(client.Configuration, "_default", configuration)
    patch.setattr(client.ApiClient, "_default", None, raising=False)


def _reset_client(package: str) -> None:
    """As if it had been imported outside the redirection."""
    for module in (f"{package}.config", f"{package}.config.kube_config"):
        setattr(sys.modules[module], _LOCATION, os.environ.get("KUBECONFIG", "~/.kube/config"))
    importlib.import_module(f"{package}.client").Configuration.set_default(None)
