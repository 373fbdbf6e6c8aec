"""Flags of the controllers of tokens and certificates."""

from dataclasses import dataclass

from trimtab.runtime.flags.declaring import Group


@dataclass(frozen=True)
class IdentityFlags(Group):
    pass
