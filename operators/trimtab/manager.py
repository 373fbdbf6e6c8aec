"""Loads the controllers that `--controllers` or TRIMTAB_CONTROLLERS selects.

kopf run -A -m trimtab.manager
"""

import importlib

from trimtab.model.errors import UserError, exit_with
from trimtab.runtime import catalog
from trimtab.runtime.host import host
from trimtab.runtime.logs import log


def _load() -> None:
    try:
        selection = catalog.select(host.options.controllers)
    except UserError as error:
        exit_with(error)
    if selection.lacking:
        log.warning("Trimtab lacks these stock controllers: %s", ", ".join(selection.lacking))
    if not selection.names:
        log.warning("no controller is selected: pass --controllers='*', or names")
    host.replaces_stock = selection.replaces_stock
    host.install()
    for name in selection.names:
        importlib.import_module(catalog.module_of(name))


_load()
