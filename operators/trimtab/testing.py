"""The public types of the pytest plugin, for annotations and for `pytest.raises`.

Their instances come from the fixture `kube_cluster`. Their constructors are not public.
"""

from trimtab.sandbox.kube_cluster import KubeCluster, WaitTimeout
from trimtab.sandbox.kubectl import KubectlError
from trimtab.sandbox.nodes.control import Nodes

__all__ = ["KubeCluster", "KubectlError", "Nodes", "WaitTimeout"]
