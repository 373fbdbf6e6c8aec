"""The schema of EndpointGroup."""

from trimtab.crds.schema import (
    HAS_A_TERM,
    boolean,
    checked,
    column,
    condition_column,
    conditions,
    dns_label,
    integer,
    own_definition,
    record,
    rule,
    selector,
    string,
)
from trimtab.model.kinds import ENDPOINT_GROUP

_FALLBACK = record(
    "More pods, listed beside the selector's while too few of those are ready.",
    {
        "selector": checked(selector("The pods to fall back on."), HAS_A_TERM),
        "minReady": checked(
            integer("With fewer ready pods of spec.selector, the fallback is used.", default=1),
            rule("self >= 1", "must be at least 1, or the fallback would never be used"),
        ),
    },
    required=["selector"],
)

_SPEC = record(
    "Which pods serve which Service.",
    {
        "serviceName": dns_label("A Service without a selector, in the group's namespace."),
        "selector": checked(selector("The pods to list, in the group's namespace."), HAS_A_TERM),
        "fallback": _FALLBACK,
    },
    required=["serviceName", "selector"],
)

_STATUS = {
    "claimedService": string("The Service for which this group comes before any other group."),
    "readyPods": integer("The ready pods of spec.selector: what minReady is compared with."),
    "readyFallbackPods": integer("The further ready pods that the fallback has, in use or not."),
    "usingFallback": boolean("Whether the fallback's pods are listed."),
    "conditions": conditions(
        "Accepted: the group may fill the Service. Ready: it has, and a listed pod is ready."
    ),
}

DEFINITIONS = [
    own_definition(
        ENDPOINT_GROUP,
        "Fills the EndpointSlices of a Service without a selector from a full label selector.",
        "epg",
        _SPEC,
        _STATUS,
        [
            column("Service", "string", ".spec.serviceName"),
            condition_column("Ready", "Ready"),
            condition_column("Reason", "Ready", "reason"),
            column("Pods", "integer", ".status.readyPods"),
            column("Spare", "integer", ".status.readyFallbackPods"),
            column("Fallback", "boolean", ".status.usingFallback"),
        ],
    )
]
