"""The CustomResourceDefinitions of Trimtab's own kinds. `make generate` writes crds/ from them."""

import importlib
import pkgutil

from trimtab.model.objects import Json


def own_definitions() -> list[Json]:
    """Each module here that has `DEFINITIONS` adds its own."""
    modules = (f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__))
    found = (getattr(importlib.import_module(module), "DEFINITIONS", ()) for module in modules)
    return [definition for definitions in found for definition in definitions]
