"""Leases."""

from trimtab.model.objects import Record, Whole


class LeaseSpec(Record, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    acquire_time: str | None = None
    renew_time: str | None = None
    lease_transitions: int = 0


class Lease(Whole, frozen=True):
    spec: LeaseSpec = LeaseSpec()
