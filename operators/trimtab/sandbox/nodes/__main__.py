"""The process of the simulated nodes. Its arguments are a kubeconfig and their number."""

import itertools
import logging
import math
import sys
from functools import partial
from typing import NoReturn

import uvloop

from trimtab.model.objects import Key
from trimtab.runtime.controller import Controller
from trimtab.runtime.options import Options
from trimtab.runtime.process import Process, load_credentials
from trimtab.sandbox.nodes.heartbeat import ZONES, keep_beating, register
from trimtab.sandbox.nodes.kubelet import wire_kubelet


async def simulate(kubeconfig: str, count: int) -> NoReturn:
    options = Options(kubeconfig=kubeconfig, kube_api_qps=math.inf)
    process = Process(options, await load_credentials(options))
    client = process.services.client
    names = [f"node-{number}" for number in range(1, count + 1)]
    for name, zone in zip(names, itertools.cycle(ZONES)):
        await register(client, name, zone)
    wire = partial(wire_kubelet, frozenset(names))
    process.start([Controller[Key]("kubelet", wire, permissions=(), workers=lambda _: 16)])
    process.services.gate.open()
    await keep_beating(client, names)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    uvloop.run(simulate(sys.argv[1], int(sys.argv[2])))
