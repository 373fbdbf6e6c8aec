"""What the API server itself depends on: webhooks and APIServices, and their refusals."""

import re
from dataclasses import replace

from trimtab.diagnosis.findings import Cause, Code, Next, Step, kubectl, label
from trimtab.diagnosis.look import Look
from trimtab.diagnosis.rules.services import has_endpoints
from trimtab.diagnosis.shapes import (
    WEBHOOK_KINDS,
    ApiService,
    Namespace,
    Pointer,
    Service,
    Webhook,
    Webhooks,
)
from trimtab.model.kinds import API_SERVICE, NAMESPACE, SERVICE, Kind
from trimtab.model.objects import Object

_FAILED_CALL = re.compile(r'failed calling webhook "([^"]+)"')
_QUOTA = re.compile(r"(?:exceeded quota|failed quota|status unknown for quota): ([-a-z0-9.]+)")
_LIST_WEBHOOKS = Next(
    "Find the webhook, and bring its backend back",
    ("get", ",".join(kind.plural for kind in WEBHOOK_KINDS)),
)


def refusal(look: Look, kind: Kind, obj: Object, words: str, otherwise: Cause) -> Step:
    """Reads the server's answer to a controller. The step's causes and children are `obj`'s."""
    if quota := _QUOTA.search(words):
        advice = "See what uses the quota, then free some of it or raise it"
        show = Next(advice, ("describe", f"resourcequota/{quota[1]}"), obj.metadata.namespace)
        return Step(kind, obj, "", [replace(otherwise, code=Code.QUOTA_EXCEEDED, next=show)])
    if called := _FAILED_CALL.search(words):
        cause = replace(otherwise, code=Code.WEBHOOK_UNAVAILABLE, next=_LIST_WEBHOOKS)
        for config_kind, config, webhook in _webhooks(look):
            if webhook.name == called[1]:
                children, show = [], kubectl(_LIST_WEBHOOKS.advice, "describe", config_kind, config)
                if dead := _without_backend(look, config_kind, config, webhook, "what it covers"):
                    children, show = [dead], dead.causes[0].next
                return Step(kind, obj, "", [replace(cause, next=show)], children)
        return Step(kind, obj, "", [cause])
    if "conversion webhook for" in words:
        show = Next("Find the CRD, and bring its conversion webhook back", ("get", "crds"))
        return Step(kind, obj, "", [replace(otherwise, code=Code.WEBHOOK_UNAVAILABLE, next=show)])
    return Step(kind, obj, "", [otherwise])


def dead_webhooks(look: Look, kind: Kind, obj: Object, operation: str) -> list[Step]:
    """Those that must agree to this operation on the object, and that nothing answers for."""
    steps = (
        _without_backend(look, config_kind, config, webhook, f"each {operation} of {kind}")
        for config_kind, config, webhook in _webhooks(look)
        if webhook.failure_policy == "Fail" and _intercepts(look, webhook, kind, obj, operation)
    )
    return list(filter(None, steps))


def configuration(look: Look, kind: Kind, config: Webhooks) -> Step:
    steps = [
        step
        for webhook in config.webhooks
        if webhook.failure_policy == "Fail" and webhook.rules
        if (step := _without_backend(look, kind, config, webhook, "what it covers"))
    ]
    causes = [cause for step in steps for cause in step.causes]
    children = {child.label: child for step in steps for child in step.children}
    state = "no backend" if steps else "no webhook that must answer lacks its Service's endpoints"
    return Step(kind, config, state, causes, list(children.values()))


def api_service(look: Look, service: ApiService) -> Step:
    available = service.status.condition("Available")
    if available.holds:
        return Step(API_SERVICE, service, "available")
    advice = "Bring its backend back. Delete the APIService only if that API is gone for good"
    cause = Cause(
        Code.DEAD_API_SERVICE,
        f"the API does not answer, so no namespace can finish deleting: {available.words}",
        kubectl(advice, "describe", API_SERVICE, service),
        since=available.since,
    )
    backend = service.spec.service and _broken_service(look, service.spec.service)
    return Step(API_SERVICE, service, "not available", [cause], [backend] if backend else [])


def _webhooks(look: Look) -> list[tuple[Kind, Webhooks, Webhook]]:
    return [
        (kind, config, webhook)
        for kind, found in look.snapshot.several(WEBHOOK_KINDS, "").items()
        for config in found.objects
        if isinstance(config, Webhooks)
        for webhook in config.webhooks
    ]


def _intercepts(look: Look, webhook: Webhook, kind: Kind, obj: Object, operation: str) -> bool:
    covered = any(
        {operation, "*"} & {*rule.operations}
        and {kind.group, "*"} & {*rule.api_groups}
        and {kind.plural, "*", "*/*"} & {*rule.resources}
        and rule.scope in ("*", "Namespaced" if kind.namespaced else "Cluster")
        for rule in webhook.rules
    )
    selector = webhook.namespace_selector
    if kind in WEBHOOK_KINDS or not (
        covered and webhook.object_selector.matches(obj.metadata.labels)
    ):
        return False
    if kind == NAMESPACE:
        return selector.matches(obj.metadata.labels)
    if not (kind.namespaced and str(selector)):
        return True
    home = look.snapshot.list(NAMESPACE, Namespace).named(obj.metadata.namespace)
    return home is not None and selector.matches(home.metadata.labels)


def _without_backend(
    look: Look, kind: Kind, config: Webhooks, webhook: Webhook, refused: str
) -> Step | None:
    target = webhook.client_config.service
    if target is None or (backend := _broken_service(look, target)) is None:
        return None
    advice = "Bring the webhook's backend back. Delete its configuration only if it is uninstalled"
    show = kubectl(advice, "describe", kind, config)
    if backend.obj.uid:
        show = Next(advice, ("explain", label(SERVICE, target.name)), target.namespace)
    proviso = ", if its matchConditions hold" if webhook.match_conditions else ""
    message = (
        f"the webhook {webhook.name} has no backend at the Service {backend.obj.key}, "
        f"so the server refuses {refused}{proviso}"
    )
    cause = Cause(Code.WEBHOOK_UNAVAILABLE, message, show)
    return Step(kind, config, "no backend", [cause], [backend])


def _broken_service(look: Look, target: Pointer) -> Step | None:
    services = look.snapshot.list(SERVICE, Service, target.namespace)
    if (service := services.named(target.name)) is None:
        absent = Step.named(SERVICE, target.namespace, target.name, "does not exist")
        return absent if services.complete else None
    return look.step(SERVICE, service) if has_endpoints(look, service) is False else None
