"""The chart, on a cluster where stock runs all its controllers."""

import pytest

from tests.support.api import unique
from tests.support.chart import Helm
from tests.support.cluster import start_cluster
from tests.support.crds import remove_crds


@pytest.fixture(scope="session")
def cluster():
    with start_cluster(crds=False) as started:
        started.start_stock(controllers=None)
        yield started


@pytest.fixture
def no_crds(cluster):
    """Afterwards too: a release would keep a foreign CRD, and wait for a hook over an older one."""
    remove_crds(cluster.api)
    yield
    remove_crds(cluster.api)


@pytest.fixture
def releases(cluster):
    """Makes a Helm for a release. The release and the test's processes end with the test."""
    made, children = [], cluster.processes.children
    before = len(children)

    def make(version=4, namespace=None, release="t"):
        made.append(Helm(version, cluster, namespace or unique("ops"), release))
        return made[-1]

    yield make
    for child in children[before:]:
        child.process.terminate()
        child.process.wait(30)
    for helm in made:
        helm.uninstall("--no-hooks", "--ignore-not-found")


@pytest.fixture(params=[3, 4], ids="helm{}".format)
def helm(request, releases):
    return releases(request.param)
