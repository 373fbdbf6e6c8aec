"""HorizontalPodAutoscalers, and what they read: a target's scale and the metrics APIs."""

from trimtab.model.kinds import AUTOSCALER, Kind
from trimtab.model.objects import Record, Whole
from trimtab.model.selectors import Selector
from trimtab.model.view import Source

POD_METRICS = Kind("metrics.k8s.io", "v1beta1", "PodMetrics", "pods")
CUSTOM_METRICS = Kind("custom.metrics.k8s.io", "v1beta2", "MetricValue", "metricvalues")
EXTERNAL_METRICS = Kind(
    "external.metrics.k8s.io", "v1beta1", "ExternalMetricValue", "externalmetricvalues"
)
"""In the paths of these two, the names of objects and metrics take the place of the plural."""


class Reference(Record, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


class Target(Record, frozen=True):
    type: str = ""
    value: str | None = None
    average_value: str | None = None
    average_utilization: int | None = None


class MetricName(Record, frozen=True):
    name: str = ""
    selector: Selector | None = None


class MetricSource(Record, frozen=True):
    """The fields of all five types of source."""

    target: Target = Target()
    name: str = ""
    """Of a resource."""
    container: str = ""
    metric: MetricName = MetricName()
    described_object: Reference = Reference()


class Metric(Record, frozen=True):
    type: str = ""
    resource: MetricSource | None = None
    container_resource: MetricSource | None = None
    pods: MetricSource | None = None
    object: MetricSource | None = None
    external: MetricSource | None = None

    @property
    def source(self) -> MetricSource:
        """The server keeps only the one that the type names."""
        per_pod = self.resource or self.container_resource or self.pods
        return per_pod or self.object or self.external or MetricSource()

    def __str__(self) -> str:
        source = self.source
        name = source.name or source.metric.name
        owner = source.container or source.described_object.name
        return f"{self.type} metric {name}" + (f" of {owner}" if owner else "")


class Policy(Record, frozen=True):
    type: str = ""
    value: int = 0
    period_seconds: int = 0


class Rules(Record, frozen=True):
    stabilization_window_seconds: int | None = None
    select_policy: str = "Max"
    policies: tuple[Policy, ...] = ()
    tolerance: str | None = None


class Behavior(Record, frozen=True):
    scale_up: Rules = Rules()
    scale_down: Rules = Rules()


class AutoscalerSpec(Record, frozen=True):
    scale_target_ref: Reference
    max_replicas: int
    min_replicas: int = 1
    metrics: tuple[Metric, ...] = ()
    behavior: Behavior | None = None


class Autoscaler(Whole, frozen=True):
    spec: AutoscalerSpec


class ScaleSpec(Record, frozen=True):
    replicas: int = 0


class _ScaleStatus(Record, frozen=True):
    replicas: int = 0
    selector: str = ""


class Scale(Whole, frozen=True):
    spec: ScaleSpec = ScaleSpec()
    status: _ScaleStatus = _ScaleStatus()


AUTOSCALERS = Source(AUTOSCALER, Autoscaler)
