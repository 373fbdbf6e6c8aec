"""How an installation shows in its Lease. The label, annotation and prefix are stored formats."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

from trimtab.model.leases import Lease, LeaseSpec
from trimtab.model.objects import Key
from trimtab.model.times import parse_time
from trimtab.runtime.clock import uptime

STOCK_LEASE = Key("kube-system", "kube-controller-manager")
LABEL = "trimtab.dev/installation"
CONTROLLERS = "trimtab.dev/controllers"
HOLDER_PREFIX = "trimtab:"
"""Stock keeps our label when it takes a Lease over. No host name, and so none of its identities,
has a colon.
"""

_BEYOND_ANY_CLOCK_SKEW = 3600.0


@dataclass(frozen=True)
class Installation:
    lease: Key
    controllers: tuple[str, ...]
    replaces_stock: bool


def held_by_trimtab(lease: Lease) -> bool:
    return lease.spec.holder_identity.startswith(HOLDER_PREFIX)


def controllers_of(lease: Lease) -> set[str]:
    return set(filter(None, lease.metadata.annotations.get(CONTROLLERS, "").split(",")))


class Sighting:
    """Someone else's Lease, judged by how it changes on our clock, not by the times in it."""

    def __init__(self) -> None:
        self._spec: LeaseSpec | None = None
        self._since = 0.0

    def see(self, spec: LeaseSpec) -> bool:
        """Whether it has been renewed, or taken, since it was last seen."""
        before = self._spec
        if spec != before:
            self._spec, self._since = spec, uptime()
        return before not in (None, spec) and bool(spec.holder_identity)

    @property
    def expires_in(self) -> float:
        if self._spec is None or not self._spec.holder_identity:
            return -math.inf
        return self._since + self._spec.lease_duration_seconds - uptime()

    @property
    def may_be_live(self) -> bool:
        """For a Lease that we only look at. One from long ago need not delay each start."""
        renewed = parse_time(self._spec.renew_time) if self._spec else None
        age = (datetime.now(UTC) - renewed).total_seconds() if renewed else 0
        return self.expires_in > 0 and age < _BEYOND_ANY_CLOCK_SKEW
