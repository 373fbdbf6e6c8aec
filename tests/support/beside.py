"""A cluster in which stock runs all its controllers, and the chart's Trimtab those of its kinds."""

import contextlib

from tests.support.chart import Helm, start_manager
from tests.support.cluster import start_cluster
from tests.support.objects import named
from trimtab.model.kinds import CONFIG_MAP, DEPLOYMENT, NAMESPACE, SERVICE_ACCOUNT
from trimtab.model.objects import Key

OWN_NAMESPACE = "ops"
CLEANER = Key("cleanups", "cleaner")
"""The one ServiceAccount under which a FinalizerPolicy may run Jobs."""
FINALIZED = [CONFIG_MAP, NAMESPACE]
"""The kinds on which the installation grants FinalizerPolicies the rights that they need."""
TRIMTAB_USER = f"system:serviceaccount:{OWN_NAMESPACE}:t-trimtab"

_VALUES = {
    "finalizerPolicy": {
        "resources": [{"apiGroup": kind.group, "resources": [kind.plural]} for kind in FINALIZED],
        "accounts": [CLEANER._asdict()],
    }
}


@contextlib.contextmanager
def start_beside_stock():
    with start_cluster() as cluster:
        cluster.start_stock(controllers=None)
        cluster.api.create(NAMESPACE, named(CLEANER.namespace))
        cluster.api.within(CLEANER.namespace).create(SERVICE_ACCOUNT, named(CLEANER.name))
        Helm(cluster=cluster, namespace=OWN_NAMESPACE).install(values=_VALUES)
        start_manager(cluster, cluster.api.within(OWN_NAMESPACE).get(DEPLOYMENT, "t-trimtab"))
        yield cluster
