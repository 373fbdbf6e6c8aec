"""Signs `cluster-info` with each bootstrap token, so that a joining node can trust it.

It has no Kopf handler, which would see every Secret or ConfigMap.
"""

from functools import partial

from trimtab.controllers.bootstrap_signer.plan import CLUSTER_INFO, View, plan
from trimtab.model.bootstrap_tokens import BOOTSTRAP_TOKENS
from trimtab.model.kinds import CONFIG_MAP, SECRET
from trimtab.model.objects import Key, Whole
from trimtab.model.permissions import allow
from trimtab.model.view import Source
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host
from trimtab.runtime.live import name_selector

_PUBLIC, _NAME = CLUSTER_INFO
INFO = Source(CONFIG_MAP, Whole, _PUBLIC, field_selector=name_selector(_NAME))


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    wiring.on_change(BOOTSTRAP_TOKENS, lambda _old, _new: [CLUSTER_INFO], at_start=False)
    return partial(plan, View(wiring.subject(INFO), wiring.read(BOOTSTRAP_TOKENS)))


host.add(
    Controller(
        name="bootstrap-signer",
        wire=wire,
        permissions=[
            allow(SECRET, "list", "watch", namespace=BOOTSTRAP_TOKENS.namespace),
            allow(CONFIG_MAP, "list", "watch", namespace=_PUBLIC),
            allow(CONFIG_MAP, "update", names=[_NAME], namespace=_PUBLIC),
        ],
    )
)
