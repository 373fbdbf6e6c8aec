"""Flags of the controllers of nodes."""

from dataclasses import dataclass

from trimtab.runtime.flags.declaring import Group


@dataclass(frozen=True)
class NodeFlags(Group):
    pass
