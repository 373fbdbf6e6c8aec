"""The CRDs of our own kinds may be absent at the start, come later, go, and come again."""

from tests.support.cluster import start_cluster
from tests.support.commands import ROOT
from tests.support.guarded import Guarded
from tests.support.objects import active_pods, can_list, replicas
from tests.support.waiting import becomes, eventually
from trimtab.model.kinds import CRD, GUARDED_REPLICA_SET, REPLICA_SET

CONTROLLERS = ["replicaset", "guardedreplicaset"]
DEFINITION = ROOT / f"crds/{GUARDED_REPLICA_SET}.yaml"


def serves(api, name):
    api.create(REPLICA_SET, replicas(REPLICA_SET, name, 1))
    becomes(lambda: len(active_pods(api, f"app={name}")), 1)


def test_a_missing_crd_stops_no_built_in_controller_and_is_served_when_it_comes():
    with start_cluster(nodes=0, crds=False) as cluster:
        api = cluster.api.new_namespace(wait_for_account=False)

        def define():
            cluster.kubectl("apply", "-f", DEFINITION)
            eventually(lambda: can_list(api, GUARDED_REPLICA_SET))

        first = cluster.start_trimtab(controllers=CONTROLLERS, wait=False)
        serves(api, "built-in")
        eventually(lambda: "trimtab install-crds" in first.output())
        define()
        serves(Guarded(api), "after-the-start")
        first.kill()

        # This time Kopf watches the kind itself.
        second = cluster.start_trimtab(controllers=CONTROLLERS)
        api.delete(CRD, str(GUARDED_REPLICA_SET))
        becomes(lambda: api.get(CRD, str(GUARDED_REPLICA_SET)), None)
        eventually(lambda: "trimtab install-crds" in second.output())
        serves(api, "still-built-in")
        define()
        serves(Guarded(api), "defined-again")
