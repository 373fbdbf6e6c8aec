"""Flags of the controllers of volumes and claims."""

from dataclasses import dataclass

from trimtab.runtime.flags.declaring import Group


@dataclass(frozen=True)
class StorageFlags(Group):
    pass
