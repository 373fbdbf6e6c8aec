"""Registers the simulated nodes and renews their Leases."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NoReturn

from trimtab.model.conditions import with_condition
from trimtab.model.kinds import LEASE, NODE
from trimtab.model.objects import Json, Object, decoder
from trimtab.model.times import format_micro_time, format_time
from trimtab.runtime.client import ApiError, Client
from trimtab.runtime.logs import log
from trimtab.sandbox.binaries import KUBERNETES_VERSION

ZONES = ("zone-a", "zone-b", "zone-c")
_LEASES = "kube-node-lease"
_PERIOD = 10
_CAPACITY = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "5000"}
_MERGE = "application/merge-patch+json"


async def register(client: Client, name: str, zone: str) -> None:
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "topology.kubernetes.io/zone": zone,
    }
    # It has no address, so that `kubectl logs` cannot send the API server to some real host.
    body = {"metadata": {"name": name, "labels": labels}, "status": _status()}
    node = decoder(Object)(await client.write("POST", NODE.path(), body))
    # Admission has tainted it not-ready, and there may be no node controller to undo that.
    await client.write("PATCH", NODE.path(name=name), {"spec": {"taints": None}}, _MERGE)
    owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node.uid}
    lease = {"metadata": {"name": name, "ownerReferences": [owner]}, "spec": _renewal(name)}
    await client.write("POST", LEASE.path(_LEASES), lease)


async def keep_beating(client: Client, names: Sequence[str]) -> NoReturn:
    while True:
        for name in names:
            await asyncio.sleep(_PERIOD / len(names))
            try:
                renewal = {"spec": _renewal(name)}
                await client.write("PATCH", LEASE.path(_LEASES, name), renewal, _MERGE)
            except ApiError as error:
                log.debug("node %s missed a heartbeat: %s", name, error)


def _renewal(name: str) -> Json:
    now = format_micro_time(datetime.now(UTC))
    return {"holderIdentity": name, "leaseDurationSeconds": 4 * _PERIOD, "renewTime": now}


def _status() -> Json:
    now = datetime.now(UTC)
    conditions = with_condition([], "Ready", True, now, "KubeletReady", "simulated")
    for pressure in ("MemoryPressure", "DiskPressure", "PIDPressure"):
        conditions = with_condition(conditions, pressure, False, now, "Simulated")
    return {
        "capacity": _CAPACITY,
        "allocatable": _CAPACITY,
        "conditions": [c | {"lastHeartbeatTime": format_time(now)} for c in conditions],
        "nodeInfo": {"kubeletVersion": f"v{KUBERNETES_VERSION}", "operatingSystem": "linux"},
    }
