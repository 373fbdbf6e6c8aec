"""The Secrets with which nodes join."""

import math
import re
from collections.abc import Mapping
from datetime import datetime

from trimtab.model.kinds import SECRET
from trimtab.model.objects import Object
from trimtab.model.view import Source

# What the API server takes for RFC 3339. Python alone would also take a bare date, or no zone.
_TIME = re.compile(
    rb"(\d{4}-\d\d-\d\dT)(\d\d?)(:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:\d\d))",
)


class BootstrapToken(Object, frozen=True):
    data: Mapping[str, bytes | None] = {}

    def __repr__(self) -> str:
        return f"BootstrapToken({self.key})"

    def seconds_left(self, now: datetime) -> float:
        """Infinite with no expiration. One that cannot be read has passed, as for the server."""
        if not (expiration := self.data.get("expiration")):
            return math.inf
        if not (parts := _TIME.fullmatch(expiration)):
            return 0
        try:
            end = datetime.fromisoformat((parts[1] + parts[2].zfill(2) + parts[3]).decode())
        except ValueError:
            return 0
        return (end - now).total_seconds()


BOOTSTRAP_TOKENS = Source(
    SECRET, BootstrapToken, "kube-system", field_selector="type=bootstrap.kubernetes.io/token"
)
