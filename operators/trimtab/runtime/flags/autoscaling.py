"""Flags of the controllers of autoscaling."""

from dataclasses import dataclass

from trimtab.runtime.flags.declaring import Group


@dataclass(frozen=True)
class AutoscalingFlags(Group):
    pass
