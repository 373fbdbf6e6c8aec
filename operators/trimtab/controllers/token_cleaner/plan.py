"""Decides when a bootstrap token goes."""

from datetime import datetime

from trimtab.model.actions import Plan
from trimtab.model.bootstrap_tokens import BootstrapToken
from trimtab.model.kinds import SECRET
from trimtab.model.objects import Key
from trimtab.model.view import Reader
from trimtab.shared.expiry import delete_after


def plan(tokens: Reader[BootstrapToken], key: Key, now: datetime) -> Plan:
    token = tokens.get(key)
    return Plan() if token is None else delete_after(token.seconds_left(now), SECRET, token)
