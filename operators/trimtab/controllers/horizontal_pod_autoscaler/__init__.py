"""Scales anything with a scale subresource by its HorizontalPodAutoscaler's metrics."""

from typing import Any

import kopf

from trimtab.controllers.horizontal_pod_autoscaler.scaler import Scaler
from trimtab.model.autoscalers import AUTOSCALERS, CUSTOM_METRICS, EXTERNAL_METRICS, POD_METRICS
from trimtab.model.kinds import AUTOSCALER, POD
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, Permission, allow
from trimtab.runtime.controller import Controller, Shell, Wiring
from trimtab.runtime.host import host


@kopf.on.event(**host.subject(AUTOSCALERS))
async def autoscaler_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(AUTOSCALERS, event)


def wire(wiring: Wiring[Key]) -> Shell[Key]:
    return Shell(Scaler(wiring).reconcile)


host.add(
    Controller(
        name="horizontal-pod-autoscaler",
        wire=wire,
        permissions=[
            allow(AUTOSCALER, "get", "list", "watch"),
            allow(AUTOSCALER, "update", subresource="status"),
            allow(POD, "list", "watch"),
            Permission("*", "*/scale", ("get", "update")),
            allow(POD_METRICS, "list"),
            Permission(CUSTOM_METRICS.group, "*", ("get", "list")),
            Permission(EXTERNAL_METRICS.group, "*", ("list",)),
            POST_EVENTS,
        ],
        workers=lambda options: options.concurrent_horizontal_pod_autoscaler_syncs,
    )
)
