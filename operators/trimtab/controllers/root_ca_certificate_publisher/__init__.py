"""Keeps the cluster's CA in the ConfigMap `kube-root-ca.crt` of every namespace."""

import ssl
from functools import partial
from pathlib import Path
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

PUBLISHED = Source(CONFIG_MAP, Whole, field_selector=f"metadata.name={NAME}")


@kopf.on.event(**host.subject(NAMESPACES))
async def namespace_needs_ca(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(NAMESPACES, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    path = wiring.options.root_ca_file
    certificates = _read(path) if path else wiring.server_authority
    if not certificates:
        raise UserError("the kubeconfig names no CA to publish in namespaces: pass --root-ca-file")
    if "PRIVATE KEY-----" in certificates:
        raise UserError(
            f"{path or 'the CA file of the kubeconfig'} holds a private key, which every "
            "namespace would get: pass a --root-ca-file with certificates only"
        )
    wiring.on_change(PUBLISHED, namespace_of)
    return partial(plan, View(certificates, wiring.subject(NAMESPACES), wiring.read(PUBLISHED)))


def _read(path: str) -> str:
    try:
        text = Path(path).expanduser().read_bytes().decode("utf-8-sig")
        pem = text.encode("ascii", "ignore").decode()
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise UserError(f"--root-ca-file {path} holds no certificate: pass a PEM file") from None
    except OSError as error:
        raise UserError(f"cannot read --root-ca-file {path}: {error.strerror}") from None
    return text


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
