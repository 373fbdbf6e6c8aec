"""Reads what the rules ask for, and runs them until they ask for no more. It only ever GETs."""

import asyncio
import contextlib
import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import msgspec

from trimtab.diagnosis import subjects
from trimtab.diagnosis.findings import Hidden, Log, Report, Step, label
from trimtab.diagnosis.grouping import grouped
from trimtab.diagnosis.look import Look
from trimtab.diagnosis.manifests import Named
from trimtab.diagnosis.naming import find_kind
from trimtab.diagnosis.rules import deletion, walk
from trimtab.diagnosis.shapes import is_built_in
from trimtab.diagnosis.shapes.base import Traced
from trimtab.diagnosis.snapshot import Found, Query, Snapshot, Unread, source_of
from trimtab.model.errors import UserError
from trimtab.model.kinds import NAMESPACE, POD, Kind, is_addressable
from trimtab.model.objects import Key, Object
from trimtab.model.view import Source
from trimtab.runtime.cache.discovery import read_served
from trimtab.runtime.client.live import LiveReader
from trimtab.runtime.client.rest import ApiError, Client
from trimtab.runtime.tasks import for_each

_AT_ONCE = 16
# A kind whose conversion webhook is down may never answer.
_CUSTOM_PAGE_TIMEOUT = 8.0
_SECOND_LOOK_AFTER = 0.5
_TOLERATED_SKEW = 5.0
_MOST_LOGS, _LINES_OF_A_LOG, _BYTES_OF_A_LOG, _LOG_TIMEOUT = 20, 10, 100_000, 10.0

V = TypeVar("V")


@dataclass(frozen=True)
class Question:
    namespace: str
    """Empty for all."""
    kind: str = ""
    name: str = ""
    delete: bool = False
    patience: float = 0
    selector: str = ""
    manifests: Sequence[Named] = ()
    logs: bool = False


class Absent(UserError):
    """What the question is about does not exist."""


async def answer(client: Client, question: Question) -> Report:
    """Raises UserError or ApiError."""
    report = await _Reading(client, question).run()
    causes = (cause for top in report.steps for step in top.descend() for cause in step.causes)
    if any(cause.from_silence for cause in causes):
        await asyncio.sleep(_SECOND_LOOK_AFTER)
        return await _Reading(client, question).run()
    return report


class _Reading:
    def __init__(self, client: Client, question: Question) -> None:
        self._client = client
        self._live = LiveReader(client)
        self._question = question
        self._snapshot: Snapshot

    async def run(self) -> Report:
        question = self._question
        snapshot = Snapshot(await read_served(self._client), wide=not question.namespace)
        self._snapshot = snapshot
        look = Look(snapshot, await self._server_time(), question.patience, walk.diagnose)
        if question.name:
            kind = find_kind(snapshot.served, question.kind)
            obj = await self._subject(kind)
            if question.delete:
                steps = await self._settle(lambda: [deletion.preview(snapshot, kind, obj)])
            else:
                steps = await self._settle(lambda: [walk.answer_for(look, kind, obj)])
            unjudged = [step for step in steps if step.unchecked]
        else:
            found = await self._several(look)
            steps, unjudged = walk.in_order(found), [step for step in found if step.unchecked]
        hidden, unchecked = sorted(snapshot.hidden), sorted(snapshot.unchecked)
        report = Report(steps, hidden, look.now, unchecked, look.warnings(), unjudged)
        return replace(report, logs=await self._logs(report)) if question.logs else report

    async def _several(self, look: Look) -> list[Step]:
        question, namespace = self._question, self._question.namespace
        if question.manifests:
            found, absent = await self._settle(
                lambda: subjects.named_in(look, question.manifests, namespace)
            )
            return await self._settle(lambda: walk.judge(look, found)) + absent
        home = [(NAMESPACE, each) for each in await self._home() if each.terminating]
        if not question.selector:
            return await self._settle(lambda: walk.survey(look, namespace) + walk.judge(look, home))
        kind = [find_kind(look.snapshot.served, question.kind)] if question.kind else None
        kinds = kind or look.snapshot.kinds_in(namespace)
        found = await self._settle(
            lambda: subjects.selected(look, kinds, namespace, question.selector)
        )
        if not (found or look.snapshot.hidden):
            where = f" in the namespace {namespace}" if namespace else ""
            raise Absent(f"no object{where} has the labels {question.selector}")
        return await self._settle(lambda: walk.judge(look, found))

    async def _logs(self, report: Report) -> dict[Log, Sequence[str]]:
        findings = [*(group.finding for group in grouped(report.steps)), *report.warnings]
        logs: dict[Log, Sequence[str]] = {
            f.cause.log: () for f in findings[:_MOST_LOGS] if f.cause.log
        }

        async def fetch(log: Log) -> None:
            query = {"container": log.container, "previous": str(log.previous).lower()}
            query |= {"tailLines": str(_LINES_OF_A_LOG), "limitBytes": str(_BYTES_OF_A_LOG)}
            try:
                async with asyncio.timeout(_LOG_TIMEOUT):
                    data = await self._client.read(POD.path(*log.pod, "log"), query, "*/*")
                lines = data.decode(errors="replace").removesuffix("\n").split("\n")
                logs[log] = lines if data else ["(it is empty)"]
            except (ApiError, TimeoutError) as error:
                logs[log] = [f"(it cannot be read: {str(error) or 'its node does not answer'})"]

        await for_each(list(logs), fetch, _AT_ONCE)
        return logs

    async def _settle(self, rule: Callable[[], V]) -> V:
        while True:
            try:
                return rule()
            except Unread as unread:
                await for_each(list(unread.queries), self._fetch, _AT_ONCE)

    async def _server_time(self) -> datetime:
        """Ages and Leases must not depend on this machine's clock being right."""
        async with await self._client.open("/api") as response:
            now = datetime.now(UTC)
            with contextlib.suppress(ValueError, TypeError):
                theirs = parsedate_to_datetime(response.headers.get("Date", ""))
                if abs((theirs - now).total_seconds()) > _TOLERATED_SKEW:
                    return theirs
        return now

    async def _fetch(self, query: Query) -> None:
        source, name = query
        found, problem = Found[Any](complete=False), None
        try:
            if name:
                obj = await self._live.get(source, Key(source.namespace, name))
                found = Found([obj] if obj else [])
            else:
                custom = not is_built_in(source.kind)
                listing = await self._live.list(source, _CUSTOM_PAGE_TIMEOUT if custom else None)
                found = Found(listing.objects, complete=not listing.malformed)
                if listing.malformed:
                    problem = False, f"{listing.malformed[0]} cannot be decoded"
        except ApiError as error:
            if error.code == 400 and self._question.selector and source.label_selector:
                raise UserError(f"invalid selector: {error}") from None
            if error.code == 404 and name:
                found = Found()  # Its namespace does not exist.
            elif error.code == 404:
                # Its CRD has gone since discovery.
                found = Found()
            else:
                problem = error.code == 403, str(error)
        except (msgspec.DecodeError, ValueError) as error:
            problem = False, str(error)
        if problem:
            found.hidden = Hidden(str(source.kind), source.namespace, *problem)
        self._snapshot.answers[query] = found

    async def _home(self) -> list[Traced]:
        """A mistyped namespace must not pass for one in which all is well."""
        if not (name := self._question.namespace):
            return []
        query = Query(source_of(NAMESPACE), name)
        await self._fetch(query)
        found = self._snapshot.read(*query)
        if found.complete and not found.objects:
            raise Absent(f"there is no namespace {name}{await self._hint(NAMESPACE, '', name)}")
        return list(found.objects)

    async def _subject(self, kind: Kind) -> Traced:
        name, namespace = self._question.name, self._question.namespace if kind.namespaced else ""
        if not is_addressable(name):
            raise UserError(f"{name!r} cannot be the name of a {kind.name}")
        for spelling in dict.fromkeys([name, name.lower()]):
            try:
                found = await self._live.get(source_of(kind), Key(namespace, spelling))
            except ApiError as error:
                if namespace and error.says_absent(namespace):
                    raise Absent(f"there is no namespace {namespace}") from None
                raise UserError(f"cannot read {label(kind, name)}: {error}") from None
            except msgspec.DecodeError as error:
                raise UserError(f"cannot decode {label(kind, name)}: {error}") from None
            if found is not None:
                return found
        where = f" in the namespace {namespace}" if namespace else ""
        hint = await self._hint(kind, namespace, name)
        raise Absent(f"{label(kind, name)} is not found{where}{hint}")

    async def _hint(self, kind: Kind, namespace: str, name: str) -> str:
        with contextlib.suppress(ApiError):
            source = Source(kind, Object, namespace)
            few = await self._live.list_if_few(source, 500, _CUSTOM_PAGE_TIMEOUT)
            names = [obj.metadata.name for obj in few.objects] if few else []
            for close in difflib.get_close_matches(name, names, n=1):
                return f": did you mean {close}?"
        return ""
