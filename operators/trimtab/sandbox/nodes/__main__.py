"""The process of the simulated nodes. Its argument is a kubeconfig."""

import asyncio
import logging
import math
import sys

import uvloop

from trimtab.model.objects import Key
from trimtab.runtime.controller import Controller
from trimtab.runtime.options import Options
from trimtab.runtime.process import Process, load_credentials
from trimtab.sandbox.nodes.heartbeat import wire_heartbeat
from trimtab.sandbox.nodes.kubelet import wire_kubelet


async def simulate(kubeconfig: str) -> None:
    options = Options(kubeconfig=kubeconfig, kube_api_qps=math.inf)
    process = Process(options, await load_credentials(options))
    process.start(
        [
            Controller[Key]("heartbeat", wire_heartbeat, permissions=(), workers=lambda _: 4),
            Controller[Key]("kubelet", wire_kubelet, permissions=(), workers=lambda _: 16),
        ]
    )
    process.services.gate.open()
    await asyncio.Future()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    uvloop.run(simulate(sys.argv[1]))
