"""The pytest plugin. Every pytest run loads it, so all else is imported on first use."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from trimtab.sandbox.kube_cluster import KubeCluster
    from trimtab.sandbox.plugin_session import PluginSession

_SETTINGS = {
    "controllers": (
        "*,trimtab",
        "kube_cluster's controllers, as for 'trimtab run'; empty for none",
    ),
    "kubernetes": ("", "kube_cluster's Kubernetes version, such as 1.33"),
    "nodes": ("3", "how many simulated nodes kube_cluster starts with"),
}
_SESSION: pytest.StashKey[PluginSession] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("trimtab")
    for name, (default, help_) in _SETTINGS.items():
        group.addoption(f"--trimtab-{name}", metavar=name.upper(), help=help_)
        parser.addini(f"trimtab_{name}", help_, default=default)


@pytest.fixture(scope="session")
def kube_cluster(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[KubeCluster]:
    """A real API server with controllers and simulated nodes. KUBECONFIG points at it."""
    from trimtab.model.errors import UserError

    settings = {name: _setting(pytestconfig, name) for name in _SETTINGS}
    try:
        from trimtab.sandbox.plugin_session import PluginSession

        session = PluginSession(tmp_path_factory.mktemp("kube_cluster"), **settings)
    except ModuleNotFoundError as error:
        message = f"kube_cluster needs {error.name}: install 'trimtab[sandbox]'"
        raise pytest.fail.Exception(message, pytrace=False) from None
    except UserError as error:
        raise pytest.fail.Exception(f"kube_cluster: {error}", pytrace=False) from None
    pytestconfig.stash[_SESSION] = session
    session.join_test()
    yield session.cluster
    del pytestconfig.stash[_SESSION]
    session.close()


@pytest.fixture
def kube_namespace(kube_cluster: KubeCluster, pytestconfig: pytest.Config) -> Iterator[str]:
    """The name of a namespace of the test's own in kube_cluster, deleted afterwards."""
    with pytestconfig.stash[_SESSION].namespace() as name:
        yield name


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(
    fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
) -> Generator[None, object, object]:
    session = request.config.stash.get(_SESSION, None)
    if session is not None:
        with session.setting_up(fixturedef):
            return (yield)
    value = yield
    if fixturedef.argname == "kube_cluster" and _SESSION in request.config.stash:
        request.config.stash[_SESSION].notice_requests(fixturedef)
    return value


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if (session := item.config.stash.get(_SESSION, None)) is not None:
        session.end_phase(report)
    return report


def _setting(config: pytest.Config, name: str) -> str:
    given = config.getoption(f"trimtab_{name}")
    return str(config.getini(f"trimtab_{name}") if given is None else given)
