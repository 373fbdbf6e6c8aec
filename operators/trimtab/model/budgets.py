"""The fields of a PodDisruptionBudget that its controller reads."""

from collections.abc import Mapping

from trimtab.model.kinds import DISRUPTION_BUDGET
from trimtab.model.objects import Record, Whole
from trimtab.model.selectors import Selector
from trimtab.model.view import Source


class BudgetSpec(Record, frozen=True):
    selector: Selector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None


class BudgetStatus(Record, frozen=True):
    observed_generation: int = 0
    expected_pods: int = 0
    disrupted_pods: Mapping[str, str | None] = {}
    """When the server granted each eviction whose deletion has yet to be seen."""


class Budget(Whole, frozen=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()

    @property
    def selector(self) -> Selector | None:
        return self.spec.selector

    @property
    def needs_scale(self) -> bool:
        """Whether it is relative to the size that the pods' owners ask for."""
        return self.spec.max_unavailable is not None or isinstance(self.spec.min_available, str)


BUDGETS = Source(DISRUPTION_BUDGET, Budget)
