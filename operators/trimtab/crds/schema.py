"""The parts from which the schemas are built. A keyword argument is a keyword of OpenAPI."""

from collections.abc import Sequence
from typing import Any

from trimtab.model.kinds import Kind
from trimtab.model.objects import Json

_NAME_PART = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
# The server bounds a rule's cost by the sizes that the schema allows.
_MOST_LABELS = 128
_LABEL_NAME = f"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?{_NAME_PART}$"
_LABEL_VALUE = {"type": "string", "maxLength": 63, "pattern": f"^({_NAME_PART})?$"}


def rule(expression: str, message: str, **more: Any) -> Json:
    """A CEL rule, for `checked`."""
    return {"rule": expression, "message": message, **more}


def checked(schema: Json, *rules: Json) -> Json:
    earlier = schema.get("x-kubernetes-validations", [])
    return schema | {"x-kubernetes-validations": [*earlier, *rules]}


def record(description: str, properties: Json, required: Sequence[str] = (), **more: Any) -> Json:
    demands = {"required": list(required)} if required else {}
    return _typed("object", description, **more, **demands, properties=properties)


def opaque(description: str, **more: Any) -> Json:
    """An object whose fields are kept, whether or not the schema names them."""
    return _typed("object", description, **more) | {"x-kubernetes-preserve-unknown-fields": True}


def string(description: str, **more: Any) -> Json:
    return _typed("string", description, **more)


def integer(description: str, **more: Any) -> Json:
    return _typed("integer", description, **{"format": "int32"} | more)


def boolean(description: str, **more: Any) -> Json:
    return _typed("boolean", description, **more)


def timestamp(description: str) -> Json:
    return string(description, format="date-time")


def array(description: str, items: Json, **more: Any) -> Json:
    return _typed("array", description, **more, items=items)


def dns_label(description: str) -> Json:
    """The name of a namespace or a Service."""
    return checked(
        string(description, maxLength=63),
        rule(
            f"self.matches('^{_DNS_LABEL}$')",
            "must be a name of lower-case letters, digits and '-'",
        ),
    )


def labels(description: str) -> Json:
    return _typed(
        "object", description, maxProperties=_MOST_LABELS, additionalProperties=_LABEL_VALUE
    )


def selector(description: str) -> Json:
    requirement = checked(
        record(
            "A condition on one label.",
            {
                "key": string("The label's name.", maxLength=317, pattern=_LABEL_NAME),
                "operator": string(
                    "How the label relates to the values.",
                    enum=["In", "NotIn", "Exists", "DoesNotExist"],
                ),
                "values": array(
                    "The values, for In and NotIn.", _LABEL_VALUE, maxItems=_MOST_LABELS
                ),
            },
            required=["key", "operator"],
        ),
        rule(
            "(has(self.values) && size(self.values) > 0) == (self.operator in ['In', 'NotIn'])",
            "In and NotIn need values, and Exists and DoesNotExist take none",
        ),
    )
    return record(
        description,
        {
            "matchLabels": labels("Labels that a match must have, with these values."),
            "matchExpressions": array(
                "Conditions that a match must meet, all of them.", requirement, maxItems=32
            ),
        },
    ) | {"x-kubernetes-map-type": "atomic"}


HAS_A_TERM = rule(
    "(has(self.matchLabels) && size(self.matchLabels) > 0)"
    " || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",
    "an empty selector would match everything: give matchLabels or matchExpressions",
)


def conditions(description: str, **more_fields: Json) -> Json:
    fields = {
        "type": string("What the condition is about."),
        "status": string("Whether it holds.", enum=["True", "False", "Unknown"]),
        "reason": string("Why, in one word for programs."),
        "message": string("Why, for people."),
        "lastTransitionTime": timestamp("When the status last changed."),
        "observedGeneration": OBSERVED_GENERATION,
    }
    item = record("One condition.", fields | more_fields, required=["type", "status"])
    keyed = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    return array(description, item) | keyed


def column(name: str, type_: str, path: str, wide: bool = False) -> Json:
    return {"name": name, "type": type_, "jsonPath": path} | ({"priority": 1} if wide else {})


def condition_column(name: str, type_: str, field: str = "status") -> Json:
    return column(name, "string", f'.status.conditions[?(@.type=="{type_}")].{field}')


def definition(
    kind: Kind, description: str, properties: Json, names: Json | None = None, **version: Any
) -> Json:
    required = ["spec"] if "spec" in properties else []
    schema = {"openAPIV3Schema": record(description, properties, required)}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": str(kind)},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": {"kind": kind.name, "plural": kind.plural, "singular": kind.name.lower()}
            | (names or {}),
            "versions": [
                {"name": kind.version, "served": True, "storage": True, **version, "schema": schema}
            ],
        },
    }


def own_definition(
    kind: Kind,
    description: str,
    short_name: str,
    spec: Json,
    status: Json,
    columns: Sequence[Json],
    **subresources: Json,
) -> Json:
    """`status` gives that record's fields, to which observedGeneration is added."""
    fields = {"observedGeneration": OBSERVED_GENERATION} | status
    return definition(
        kind,
        description,
        {"spec": spec, "status": record("What Trimtab has observed.", fields, default={})},
        {"shortNames": [short_name], "categories": ["trimtab"]},
        subresources={"status": {}, **subresources},
        additionalPrinterColumns=[*columns, column("Age", "date", ".metadata.creationTimestamp")],
    )


def _typed(type_: str, description: str, **more: Any) -> Json:
    return {"type": type_, "description": description, **more}


OBSERVED_GENERATION = integer("The generation of the spec that this is about.", format="int64")
