"""A cluster in which stock runs all its controllers, and Trimtab those of its own kinds."""

import contextlib

from tests.support.cluster import OWN, start_cluster
from tests.support.objects import named
from trimtab.model.kinds import CONFIG_MAP, JOB, NAMESPACE, SERVICE_ACCOUNT
from trimtab.model.objects import Key
from trimtab.model.permissions import allow

OWN_NAMESPACE = "ops"
CLEANER = Key("cleanups", "cleaner")
"""The one ServiceAccount under which a FinalizerPolicy may run Jobs."""
FINALIZED = [CONFIG_MAP, NAMESPACE]
"""The kinds on which the installation grants FinalizerPolicies the rights that they need."""


@contextlib.contextmanager
def start_beside_stock():
    with start_cluster() as cluster:
        cluster.start_stock(controllers=None)
        for namespace in (OWN_NAMESPACE, CLEANER.namespace):
            cluster.api.create(NAMESPACE, named(namespace))
        cluster.api.within(CLEANER.namespace).create(SERVICE_ACCOUNT, named(CLEANER.name))
        account = cluster.account_for(*OWN)
        cluster.grant(account, [allow(kind, "get", "list", "watch", "patch") for kind in FINALIZED])
        cluster.grant(account, [allow(JOB, "get", "list", "watch", "create", "delete", "patch")])
        cluster.start_trimtab(
            "--leader-elect",
            f"--own-namespace={OWN_NAMESPACE}",
            f"--cleanup-accounts={CLEANER}",
            controllers=["trimtab"],
            kubeconfig=cluster.kubeconfig_of(account),
        )
        yield cluster
