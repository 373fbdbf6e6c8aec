import pytest

pytest.register_assert_rewrite("tests.explain.asking")

from tests.explain.asking import Asker  # noqa: E402
from tests.explain.world import World  # noqa: E402
from tests.support.cluster import start_cluster  # noqa: E402


@pytest.fixture(scope="package")
def world():
    with start_cluster(nodes=1, crds=False) as cluster:
        yield World(cluster)


@pytest.fixture
def explain(world):
    return Asker(world.kubeconfig)
