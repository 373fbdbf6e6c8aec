"""Fetches a policy's schemas, and has a child process check it against them.

The checker is native code, which no budget could interrupt. A child also gives its memory back.
"""

import asyncio
import contextlib
import os
import signal
import sys
from subprocess import PIPE

import msgspec

from trimtab.controllers.validatingadmissionpolicy_status import child
from trimtab.model.objects import Key
from trimtab.plans.validatingadmissionpolicy_status.plan import question
from trimtab.plans.validatingadmissionpolicy_status.policies import Spec, Verdict
from trimtab.runtime.cache.discovery import read_served
from trimtab.runtime.client.rest import ApiError, Client, network_errors
from trimtab.runtime.controller.controller import Controller
from trimtab.runtime.observe.logs import log

# Children count against the pod's memory. With two, one costly policy holds up no other.
_CHILDREN = 2
_MOST_SCHEMA_BYTES = 32 << 20
_FETCH_TIMEOUT = 30
_CHILD_TIMEOUT = 120
# These come from outside, and say nothing about the policy.
_INTERRUPTED = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)


class Checks:
    def __init__(self, controller: Controller) -> None:
        self._name = controller.name
        self._client = controller.client
        self._room = asyncio.Semaphore(_CHILDREN)
        self._has_checker = True
        self._unwritten: dict[Key, tuple[Spec, Verdict]] = {}

    async def verdict(self, key: Key, spec: Spec) -> Verdict | None:
        """None without the checker. It is kept, so that a refused write costs no second check."""
        if key in self._unwritten and self._unwritten[key][0] == spec:
            return self._unwritten[key][1]
        async with self._room:
            verdict = await self._check(spec)
        if verdict is not None:
            self._unwritten[key] = (spec, verdict)
        return verdict

    def forget(self, key: Key) -> None:
        self._unwritten.pop(key, None)

    async def _check(self, spec: Spec) -> Verdict | None:
        asked = question(spec, await read_served(self._client))
        if not (asked.kinds and spec.validations):
            return Verdict()
        if not self._has_checker:
            return None
        given = bytearray(msgspec.json.encode(asked) + b"\n")
        for version in asked.api_versions:
            document = await _openapi(self._client, version, _MOST_SCHEMA_BYTES - len(given))
            if document is None:
                return Verdict(incomplete=f"its schemas are over {_MOST_SCHEMA_BYTES >> 20} MiB")
            given += b"%d\n" % len(document)
            given += document
        code, answer, complaint = await _run_child(given)
        if code == 0:
            return msgspec.json.decode(answer, type=Verdict)
        if code == child.NO_CHECKER:
            self._do_without(complaint)
            return None
        if code in _INTERRUPTED:
            raise ChildProcessError(f"the type checker was ended by signal {-code}")
        reason = signal.strsignal(-code) if code < 0 else complaint
        return Verdict(incomplete=f"the checker gave up: {reason}")

    def _do_without(self, complaint: str) -> None:
        if self._has_checker:
            log.warning(
                "%s checks no policy's types: install trimtab[cel] (%s)", self._name, complaint
            )
        self._has_checker = False


async def _openapi(client: Client, api_version: str, most: int) -> bytearray | None:
    """None if it is longer than `most`. It is not decoded here, which would hold up the loop."""
    path = f"/openapi/v3/{'apis' if '/' in api_version else 'api'}/{api_version}"
    document = bytearray()
    try:
        with network_errors():
            async with (
                asyncio.timeout(_FETCH_TIMEOUT),
                await client.open(path) as response,
            ):
                async for chunk in response.content.iter_any():
                    document += chunk
                    if len(document) > most:
                        return None
    except ApiError as error:
        if error.code != 404:
            raise
        return bytearray(b"{}")
    return document


async def _run_child(given: bytearray) -> tuple[int, bytes, str]:
    """Its exit code, its output, and the last line of its errors."""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", child.__file__, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=variables
    )
    try:
        async with asyncio.timeout(_CHILD_TIMEOUT):
            answer, errors = await process.communicate(given)
            last_line = errors.strip().rpartition(b"\n")[2]
            return await process.wait(), answer, last_line[:200].decode(errors="replace")
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
