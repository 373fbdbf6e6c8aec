"""Makes sure that no controller puts back the finalizers that `release-finalizers` removes."""

import asyncio
import time
from collections.abc import Callable

from trimtab.model.deployments import DEPLOYMENTS, Deployment
from trimtab.model.errors import UserError
from trimtab.model.kinds import DEPLOYMENT, POD
from trimtab.model.objects import Key
from trimtab.model.pods import Pod
from trimtab.model.view import Source
from trimtab.runtime.client import Client
from trimtab.runtime.election.installation import Installation
from trimtab.runtime.election.rivals import RivalFound, Rivals
from trimtab.runtime.live import LiveReader

_POLL = 0.5


async def stop(client: Client, key: Key, timeout: float, say: Callable[[str], None]) -> None:
    live = LiveReader(client)
    if (deployment := await live.get(DEPLOYMENTS, key)) is None:
        say(f"there is no Deployment {key} to stop")
        return
    scale = DEPLOYMENT.path(*key, "scale")
    await client.write("PATCH", scale, {"spec": {"replicas": 0}}, "application/merge-patch+json")
    deadline = time.monotonic() + timeout
    while True:
        pods = (await live.list(Source(POD, Pod, key.namespace))).objects
        if not (running := [pod.metadata.name for pod in pods if _runs_for(pod, deployment)]):
            say(f"stopped the Deployment {key}")
            return
        if time.monotonic() > deadline:
            raise UserError(
                f"nothing is released, since the Deployment {key} still has pods after "
                f"{timeout:g} s: {', '.join(running)}; it stays scaled to 0, so run this again"
            )
        await asyncio.sleep(_POLL)


def _runs_for(pod: Pod, deployment: Deployment) -> bool:
    """The hook's own pod may well carry the same labels."""
    of_a_set = pod.controller is not None and pod.controller.kind == "ReplicaSet"
    return of_a_set and not pod.finished and deployment.selector.matches(pod.metadata.labels)


async def refuse_beside_controller(client: Client) -> None:
    as_if = Installation(Key("", ""), ("finalizerpolicy",), replaces_stock=False)
    try:
        await Rivals(LiveReader(client), as_if, elected=False).check()
    except RivalFound as rival:
        raise UserError(
            f"nothing is released, since the installation with the Lease {rival.lease} is running "
            "and would put the finalizers back: stop it, or pass --stop-deployment"
        ) from None
