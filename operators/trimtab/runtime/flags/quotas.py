"""Flags of the controllers of quotas."""

from dataclasses import dataclass

from trimtab.runtime.flags.declaring import Group


@dataclass(frozen=True)
class QuotaFlags(Group):
    pass
