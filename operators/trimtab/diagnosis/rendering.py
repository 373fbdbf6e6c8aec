"""A report as text or as JSON. All that comes from the cluster passes through `printable`."""

import json
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import click

from trimtab.diagnosis.findings import Cause, Finding, Next, Report, Step, Verdict, counted, span
from trimtab.model.errors import printable
from trimtab.model.kinds import POD
from trimtab.model.objects import Json
from trimtab.model.times import format_time

_MOST_ALIKE = 3
_MOST_HIDDEN_NAMED = 12
_LONGEST_MESSAGE = 600


@dataclass(frozen=True)
class Shell:
    """How the user called us, so that a suggested command reaches the same cluster."""

    program: Sequence[str]
    flags: Sequence[tuple[str, str]]

    def command(self, step: Next) -> str:
        ours = step.arguments[0] == "explain"
        words = [*(self.program if ours else ["kubectl"]), *step.arguments]
        words += ["-n", step.namespace] if step.namespace else []
        for flag, value in self.flags:
            words.append(f"{'--server' if flag == '--master' and not ours else flag}={value}")
        return shlex.join(words)


def as_json(report: Report, shell: Shell) -> str:
    """This format is public."""

    def identity(step: Step) -> Json:
        kind, key = step.kind, step.obj.key
        return {"apiVersion": kind.api_version, "kind": kind.name, **key._asdict()}

    def cause(each: Cause) -> Json:
        return {
            "code": each.code,
            "stuck": each.stuck,
            "message": each.message,
            "since": each.since and format_time(each.since),
            "advice": each.next.advice,
            "command": shell.command(each.next),
        }

    def node(step: Step) -> Json:
        fate = {} if step.deleted is None else {"deleted": step.deleted}
        below = {"causes": [*map(cause, step.causes)], "children": [*map(node, step.children)]}
        return identity(step) | {"state": step.state} | fate | below

    finding = report.finding
    document = {
        "verdict": report.verdict,
        "cause": finding and cause(finding.cause) | {"object": identity(finding.step)},
        "objects": [*map(node, report.steps)],
        "hidden": [each._asdict() for each in report.unseen],
    }
    return json.dumps(document, indent=2)


@dataclass(frozen=True)
class Text:
    report: Report
    shell: Shell

    def explanation(self) -> Iterator[str]:
        [top] = self.report.steps
        yield from self._tree(top, "", "", top.obj.key.namespace)
        yield from self._hidden()
        yield ""
        if self.report.verdict == Verdict.UNKNOWN:
            yield _style("Unknown:", "yellow") + " nothing is stuck in what could be read."
        elif top.finding is None:
            yield _style("Healthy.", "green")
        if top.finding:
            yield from self._conclusion(top.finding)

    def listing(self, namespace: str) -> Iterator[str]:
        steps = self.report.steps
        for step in steps:
            if finding := step.finding:
                where = f" in {finding.step.label}" if finding.step is not step else ""
                yield self._heading(step, namespace)
                yield f"    {self._cause(finding.cause, where)}"
                if step.stuck:
                    yield f"    $ {printable(self.shell.command(finding.cause.next))}"
        yield from self._hidden()
        stuck = sum(step.stuck for step in steps)
        scope = f"the namespace {printable(namespace)}" if namespace else "the cluster"
        moving = f"; {len(steps) - stuck} in progress" * (len(steps) > stuck)
        if steps or self.report.unseen:
            yield ""
        if stuck:
            yield f"{_style('Stuck:', 'red')} {counted(stuck, 'object')} in {scope}{moving}."
        elif self.report.hidden:
            unknown = _style("Unknown:", "yellow")
            yield f"{unknown} nothing is stuck in what could be read of {scope}{moving}."
        else:
            yield f"Nothing is stuck in {scope}{moving}."

    def preview(self) -> Iterator[str]:
        [top] = self.report.steps
        yield from self._tree(top, "", "", top.obj.key.namespace)
        yield from self._hidden()
        counts = Counter(step.kind.name for step in top.descend() if step.deleted)
        total = "at least " * bool(self.report.hidden) + counted(counts.total(), "object")
        kinds = ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))
        yield ""
        yield printable(f"Deleting it would remove {total}: {kinds}. Nothing was deleted.")
        if top.finding:
            yield from self._conclusion(top.finding, "Warning:")

    def _tree(self, step: Step, first: str, rest: str, namespace: str) -> Iterator[str]:
        yield first + self._heading(step, namespace)
        for cause in step.causes:
            yield f"{rest}{'│' if step.children else ' '}  {self._cause(cause)}"
        shown, left_out = _thinned(step.children)
        home = step.obj.key.namespace or namespace or step.obj.key.name
        for number, child in enumerate(shown, start=1):
            last = number == len(shown) and not left_out
            branch, trunk = ("└─ ", "   ") if last else ("├─ ", "│  ")
            yield from self._tree(child, rest + branch, rest + trunk, home)
        if left_out:
            yield f"{rest}└─ and {counted(left_out, 'more pod')} like these"

    def _heading(self, step: Step, namespace: str) -> str:
        home = step.obj.key.namespace
        where = f" -n {home}" if home not in ("", namespace) else ""
        return f"{_style(step.label + where)}  {printable(step.state)}"

    def _cause(self, cause: Cause, where: str = "") -> str:
        message = cause.message[:_LONGEST_MESSAGE] + "..." * (len(cause.message) > _LONGEST_MESSAGE)
        notes = [] if cause.stuck else ["not stuck yet"]
        if cause.since:
            notes.insert(0, f"began {span((self.report.now - cause.since).total_seconds())} ago")
        details = f"{where}: {message}" + (f" ({', '.join(notes)})" if notes else "")
        return _style(cause.code, "red" if cause.stuck else "yellow") + printable(details)

    def _conclusion(self, finding: Finding, opening: str = "Stuck:") -> Iterator[str]:
        step, cause = finding
        title = _style(opening, "red") if cause.stuck else _style("In progress:", "yellow")
        yield f"{title} {self._cause(cause, f' in {step.label}')}"
        lead = "Next:" if cause.stuck else "Wait. If it stays so:"
        yield f"{_style(lead)} {printable(cause.next.advice)}:"
        yield f"    {printable(self.shell.command(cause.next))}"

    def _hidden(self) -> Iterator[str]:
        forbidden = defaultdict[str, list[str]](list)
        if self.report.unseen:
            yield ""
        title = _style("Not seen:", "yellow")
        for each in self.report.unseen:
            if each.forbidden:
                forbidden[each.namespace].append(each.resource)
            else:
                yield f"{title} {printable(f'{each.resource}: {each.message}'[:_LONGEST_MESSAGE])}"
        for namespace, resources in sorted(forbidden.items(), reverse=True):
            # The core group's first: they are the ones that people know.
            names = sorted(set(resources), key=lambda name: ("." in name, name))
            more = len(names) - _MOST_HIDDEN_NAMED
            listed = ", ".join(names[:_MOST_HIDDEN_NAMED]) + f" and {more} more kinds" * (more > 0)
            scope = f"in the namespace {namespace}" if namespace else "across the cluster"
            yield f"{title} {printable(f'you may not read {listed} {scope}')}"


def _thinned(steps: Sequence[Step]) -> tuple[list[Step], int]:
    """A few of each sort of failing pod say it all. Blockers and previews are shown in full."""
    seen, shown = Counter[object](), []
    for step in steps:
        sort = tuple((cause.code, cause.stuck) for cause in step.causes)
        if step.kind == POD and step.deleted is None and sort and not step.obj.terminating:
            seen[sort] += 1
            if seen[sort] > _MOST_ALIKE:
                continue
        shown.append(step)
    return shown, len(steps) - len(shown)


def _style(text: str, colour: str | None = None) -> str:
    return click.style(printable(text), fg=colour, bold=True)
