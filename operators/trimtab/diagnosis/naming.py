"""Finds the kind that a user means, as kubectl does."""

import difflib

from trimtab.diagnosis.shapes import SHAPES
from trimtab.model.errors import UserError
from trimtab.model.kinds import Kind
from trimtab.model.served import Served


def find_kind(served: Served, text: str) -> Kind:
    """From `deploy`, `Deployment`, `deployments.apps` or `deployments.v1.apps`."""
    word, _, group = text.lower().partition(".")
    kinds = [
        kind
        for kind in served.versions.values()
        if not group or group in (kind.group, f"{kind.version}.{kind.group}")
    ]
    # Discovery lists the groups by priority, and a full name wins over a short one.
    matches = [kind for kind in kinds if word in (kind.plural, kind.name.lower())]
    matches += [kind for kind in kinds if word in served.short_names.get(kind, ())]
    if word and matches:
        # Any version shows the same object, and the rules know one.
        same = (kind for kind in (*SHAPES, *served.verbs) if str(kind) == str(matches[0]))
        return next(kind for kind in same if kind in served.short_names)
    known = {
        name
        for kind in served.verbs
        for name in (kind.name.lower(), kind.plural, *served.short_names[kind])
    }
    close = difflib.get_close_matches(word, sorted(known), n=3, cutoff=0.7)
    hint = f"did you mean {' or '.join(close)}?" if close else "'kubectl api-resources' lists them"
    if served.failed:
        hint += f" (it may be of {', '.join(sorted(served.failed))}, which does not answer)"
    raise UserError(f"the server has no kind {text!r}: {hint}")
