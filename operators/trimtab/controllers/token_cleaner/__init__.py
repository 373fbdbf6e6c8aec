"""Deletes expired bootstrap tokens. It has no Kopf handler, which would see every Secret."""

from functools import partial

from trimtab.controllers.token_cleaner.plan import plan
from trimtab.model.bootstrap_tokens import BOOTSTRAP_TOKENS
from trimtab.model.kinds import SECRET
from trimtab.model.objects import Key
from trimtab.model.permissions import allow
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    return partial(plan, wiring.subject(BOOTSTRAP_TOKENS))


host.add(
    Controller(
        name="token-cleaner",
        wire=wire,
        permissions=[
            allow(SECRET, "list", "watch", "delete", namespace=BOOTSTRAP_TOKENS.namespace)
        ],
    )
)
