"""`logs`."""

import asyncio
import codecs
import math
import re
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

import aiohttp

from trimtab.cli.verbs.printing import note, write
from trimtab.cli.verbs.targets import sets_of
from trimtab.model.deployments import Deployment
from trimtab.model.errors import UserError, printable
from trimtab.model.kinds import POD
from trimtab.model.objects import Json, Whole
from trimtab.model.pods import Pod
from trimtab.model.view import Source
from trimtab.runtime.client.live import LiveReader
from trimtab.runtime.client.rest import ApiError, Client, network_errors

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_POLL = 0.5
_LONGEST_LINE = 2**20
# Not all that `printable` spells out: a tab must stay, and a line of JSON must stay valid.
_STEERS_A_TERMINAL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Wanted:
    container: str | None
    all_containers: bool
    all_pods: bool
    follow: bool
    previous: bool
    since: float | None
    since_time: str | None
    tail: int
    limit_bytes: int
    timestamps: bool
    prefix: bool
    ignore_errors: bool
    max_log_requests: int
    pod_running_timeout: float

    def query(self) -> dict[str, str]:
        switches = {"follow": self.follow, "previous": self.previous, "timestamps": self.timestamps}
        amounts = {
            "sinceSeconds": math.ceil(self.since) if self.since else None,
            "sinceTime": self.since_time,
            "tailLines": self.tail if self.tail >= 0 else None,
            "limitBytes": self.limit_bytes or None,
        }
        return {name: "true" for name, is_on in switches.items() if is_on} | {
            name: str(amount) for name, amount in amounts.items() if amount is not None
        }


async def print_logs(client: Client, found: Deployment, wanted: Wanted) -> None:
    pods = await _pods_of(client, found, wanted.pod_running_timeout)
    if len(pods) > 1 and not wanted.all_pods:
        note(f"Found {len(pods)} pods, using pod/{pods[0].key.name}")
        del pods[1:]
    logs = [(pod, name) for pod in pods for name in _containers(pod, wanted)]
    if not wanted.follow:
        for log in logs:
            await _copy(client, *log, wanted)
        return
    if len(logs) > wanted.max_log_requests:
        raise UserError(
            f"that would follow {len(logs)} logs, and --max-log-requests allows "
            f"{wanted.max_log_requests}: raise it"
        )
    copies = [asyncio.create_task(_copy(client, *log, wanted)) for log in logs]
    try:
        await asyncio.gather(*copies)
    finally:
        for each in copies:
            each.cancel()


async def _pods_of(client: Client, found: Deployment, patience: float) -> list[Whole]:
    """The most useful first. The pods of a Deployment may have the same labels."""
    source = Source(POD, Whole, found.key.namespace, str(found.selector))
    deadline = time.monotonic() + patience
    while True:
        listed = (await LiveReader(client).list(source)).objects
        owners = {each.uid for each in await sets_of(client, found)}
        if pods := [pod for pod in listed if pod.controller and pod.controller.uid in owners]:
            return sorted(pods, key=_rank)
        if time.monotonic() >= deadline:
            raise UserError(f'guardeddeployment "{found.key.name}" has no pods')
        await asyncio.sleep(_POLL)


def _rank(whole: Whole) -> tuple[bool, bool, bool, str]:
    pod = Pod.from_json(whole.body())
    created = pod.metadata.creation_timestamp or ""
    return not pod.active, not pod.ready, pod.status.phase != "Running", created


def _containers(pod: Whole, wanted: Wanted) -> list[str]:
    spec: Json = pod.body()["spec"]
    first, main, debugging = (
        [each["name"] for each in spec.get(field, ())]
        for field in ("initContainers", "containers", "ephemeralContainers")
    )
    every = [*first, *main, *debugging]
    if wanted.container:
        return [wanted.container]
    if wanted.all_containers or wanted.all_pods:
        return every
    if (default := pod.metadata.annotations.get(_DEFAULT_CONTAINER, "")) in every:
        return [default]
    if len(every) > 1:
        names = [*main, *(f"{n} (init)" for n in first), *(f"{n} (ephem)" for n in debugging)]
        note(f'Defaulted container "{main[0]}" out of: {", ".join(names)}')
    return main[:1]


async def _copy(client: Client, pod: Whole, container: str, wanted: Wanted) -> None:
    prefix = f"[pod/{pod.key.name}/{container}] " if wanted.prefix or wanted.all_pods else ""
    path, query = POD.path(*pod.key, "log"), wanted.query() | {"container": container}
    try:
        response = await client.open(path, query, "*/*", timeout=0)
        async with response:
            async for lines in _lines(response):
                write("".join(f"{_as_text(prefix + line)}\n" for line in lines))
    except ApiError as error:
        if not wanted.ignore_errors:
            raise
        note(f"error: {error}")


async def _lines(response: aiohttp.ClientResponse) -> AsyncIterator[list[str]]:
    decode, rest = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode, ""
    while True:
        with network_errors():
            chunk = await response.content.readany()
        *lines, rest = (rest + decode(chunk, final=not chunk)).split("\n")
        if len(rest) > _LONGEST_LINE or (rest and not chunk):
            lines, rest = [*lines, rest], ""
        yield lines
        if not chunk:
            return


def _as_text(line: str) -> str:
    return _STEERS_A_TERMINAL.sub(lambda found: printable(found[0]), line.removesuffix("\r"))
