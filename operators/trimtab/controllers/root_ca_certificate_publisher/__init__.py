"""Keeps the cluster's CA in the ConfigMap `kube-root-ca.crt` of every namespace."""

from functools import partial
from typing import Any

import kopf

from trimtab.controllers.root_ca_certificate_publisher.plan import NAME, View, plan
from trimtab.model.errors import UserError
from trimtab.model.kinds import CONFIG_MAP, NAMESPACE
from trimtab.model.namespaces import NAMESPACES, namespace_of
from trimtab.model.objects import Key, Whole
from trimtab.model.permissions import allow
from trimtab.model.view import Source
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host
from trimtab.runtime.key_files import root_ca

PUBLISHED = Source(CONFIG_MAP, Whole, field_selector=f"metadata.name={NAME}")


@kopf.on.event(**host.subject(NAMESPACES))
async def namespace_needs_ca(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(NAMESPACES, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    certificates = root_ca(wiring.options.root_ca_file, wiring.server_authority)
    if not certificates:
        raise UserError("the kubeconfig names no CA to publish in namespaces: pass --root-ca-file")
    wiring.on_change(PUBLISHED, namespace_of)
    return partial(plan, View(certificates, wiring.subject(NAMESPACES), wiring.read(PUBLISHED)))


host.add(
    Controller(
        name="root-ca-certificate-publisher",
        wire=wire,
        permissions=[
            allow(NAMESPACE, "list", "watch"),
            allow(CONFIG_MAP, "list", "watch", "create", "update"),
        ],
        workers=lambda _: 5,
    )
)
