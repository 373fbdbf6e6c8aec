"""CertificateSigningRequests."""

from collections.abc import Mapping
from datetime import datetime

from trimtab.model.kinds import CERTIFICATE_REQUEST
from trimtab.model.objects import Json, Record, Whole
from trimtab.model.times import format_time
from trimtab.model.view import Source

APPROVED, DENIED, FAILED = "Approved", "Denied", "Failed"


class RequestSpec(Record, frozen=True):
    request: bytes = b""
    signer_name: str = ""
    expiration_seconds: int | None = None
    usages: tuple[str, ...] = ()
    username: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: Mapping[str, tuple[str, ...] | None] = {}


class Verdict(Record, frozen=True):
    """A condition. The server keeps the three that matter True, and lets nobody remove them."""

    type: str = ""
    last_update_time: str | None = None


class RequestStatus(Record, frozen=True):
    conditions: tuple[Verdict, ...] = ()
    certificate: bytes = b""


class CertificateRequest(Whole, frozen=True):
    spec: RequestSpec = RequestSpec()
    status: RequestStatus = RequestStatus()

    def verdict(self, type_: str) -> Verdict | None:
        return next((each for each in self.status.conditions if each.type == type_), None)

    def body_with_verdict(self, type_: str, reason: str, message: str, now: datetime) -> Json:
        body = self.body()
        verdict = {"type": type_, "status": "True", "reason": reason, "message": message}
        conditions = body.setdefault("status", {}).setdefault("conditions", [])
        conditions.append(verdict | {"lastUpdateTime": format_time(now)})
        return body


CERTIFICATE_REQUESTS = Source(CERTIFICATE_REQUEST, CertificateRequest)
