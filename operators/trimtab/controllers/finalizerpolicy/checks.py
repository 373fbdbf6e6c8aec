"""Asks the server what it would allow, so that a policy says so before any object depends on it."""

import time

import msgspec

from trimtab.model.actions import Create
from trimtab.model.finalizer_policies import Cleanup, FinalizerPolicy
from trimtab.model.kinds import ACCESS_REVIEW_OF_SELF, FINALIZER_POLICY, JOB, Kind
from trimtab.plans.finalizerpolicy.jobs import job_for
from trimtab.plans.finalizerpolicy.validation import Problem
from trimtab.runtime.client.rest import ApiError, Client
from trimtab.runtime.controller.requests import dry_run_of

_TRUST_A_GRANT_FOR = 60.0
ASK_AGAIN_AFTER = 3.0


class Rights:
    """Without this, a missing right would fail once for each object, at every policy's expense."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._answers: dict[tuple[Kind, str, str], tuple[bool, float]] = {}

    async def missing(self, kind: Kind, verbs: list[str], namespace: str = "") -> Problem | None:
        where = f" in the namespace {namespace}" if namespace else ""
        for verb in verbs:
            if not await self._allows(kind, verb, namespace):
                needs = f"this policy needs {', '.join(verbs)}"
                message = f"the installation has no right to {verb} {kind}{where} ({needs})"
                return Problem("MissingRights", message)
        return None

    def doubt(self, kind: Kind) -> None:
        self._answers = {asked: a for asked, a in self._answers.items() if asked[0] != kind}

    async def _allows(self, kind: Kind, verb: str, namespace: str) -> bool:
        allowed, until = self._answers.get((kind, verb, namespace), (False, 0.0))
        if time.monotonic() >= until:
            asked = {"group": kind.group, "resource": kind.plural, "verb": verb}
            body = {"spec": {"resourceAttributes": asked | {"namespace": namespace}}}
            reply = await self._client.write("POST", ACCESS_REVIEW_OF_SELF.path(), body)
            allowed = bool(msgspec.json.decode(reply)["status"]["allowed"])
            until = time.monotonic() + (_TRUST_A_GRANT_FOR if allowed else ASK_AGAIN_AFTER)
            self._answers[kind, verb, namespace] = allowed, until
        return allowed


class Trial:
    """A dry run of one policy's Job. Once it has passed, it stands until the policy is edited."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._intent: object = None
        self._problem: Problem | None = None
        self._until = 0.0

    async def problem(self, policy: FinalizerPolicy, cleanup: Cleanup) -> Problem | None:
        expired = self._problem is not None and time.monotonic() >= self._until
        if expired or self._intent != policy.intent:
            self._problem = await self._try(policy, cleanup)
            self._intent = policy.intent
            self._until = time.monotonic() + ASK_AGAIN_AFTER
        return self._problem

    async def _try(self, policy: FinalizerPolicy, cleanup: Cleanup) -> Problem | None:
        body = job_for(policy, cleanup, FINALIZER_POLICY, policy)
        try:
            await self._client.write(*dry_run_of(Create(JOB, body, strict=True)))
        except ApiError as error:
            # A quota or a webhook that is down may let the Job through later.
            hopeless = error.code in (400, 404, 422) or error.namespace_terminating
            return Problem("JobRefused", f"the server refuses the Job: {error}", hopeless)
        return None
