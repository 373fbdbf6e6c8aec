"""Keeps Kopf on Trimtab's cluster, whatever login handlers a user has declared."""

import asyncio
import gc
import os
import sys

import aiohttp
import kopf
from yarl import URL

from trimtab.model.errors import UserError, exit_with
from trimtab.runtime.client.credentials import Credentials
from trimtab.runtime.client.kubeconfig import pod_server
from trimtab.runtime.client.session import Session
from trimtab.runtime.services import Services

_RESULTS = (kopf.ConnectionInfo, kopf.AiohttpSession)
_IN_CLUSTER_NAMES = ("kubernetes.default", "kubernetes.default.svc")


class KopfLogin:
    """For one run of an operator. Make it during start-up, before Kopf logs in.

    Kopf has no public way to list login handlers or their results. But it must keep the results,
    so they are the instances of its two public classes that have gained a reference since.
    """

    def __init__(self, credentials: Credentials, services: Services) -> None:
        self.credentials = credentials
        self._services = services
        self._older = _results()  # Held, so that no new one takes an id of theirs.
        self._references = _reference_counts()
        self._logins = 0
        self._agreed = asyncio.Event()

    def users_own(self) -> bool:
        """Whether a user's handler has logged in. Ends the process if that was somewhere else."""
        counts, ours = _reference_counts(), self.credentials.server
        servers = [
            result.server
            for result in _results()
            if counts.get(id(result), 0) > self._references.get(id(result), 0)
            and result.priority != sys.maxsize
        ]
        for server in servers:
            if not same_server(server, ours):
                exit_with(
                    UserError(
                        f"a @kopf.on.login handler names the server {server}, but Trimtab uses "
                        f"{ours} from {self.credentials.kubeconfig.origin}: remove the handler, "
                        "or point KUBECONFIG or TRIMTAB_CONTEXT at its cluster"
                    )
                )
        if servers:
            self._agreed.set()
        return bool(servers)

    async def ours(self, *outer: aiohttp.ClientMiddlewareType) -> kopf.AiohttpSession:
        # Kopf logs in again at once after every 401.
        await asyncio.sleep(min(self._logins, 1))
        self._logins += 1
        session = Session(
            self.credentials, self._check, *outer, connections_of=self._services.client.session
        )
        # Among logins of one priority, Kopf picks at random for each request.
        return kopf.AiohttpSession(
            server=self.credentials.server, aiohttp_session=session.http, priority=sys.maxsize
        )

    async def agreed(self) -> None:
        """Until Kopf has logged in, ours may be a cluster that the user did not mean."""
        await self._agreed.wait()

    async def _check(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """By Kopf's first request every handler has answered, even one that needed retries."""
        if not self._agreed.is_set():
            self.users_own()
            self._agreed.set()
        return await send(request)


def same_server(one: str, other: str) -> bool:
    """By name: one address may serve many clusters."""
    try:
        return _spelt_out(one) == _spelt_out(other)
    except ValueError:
        return False


def _spelt_out(server: str) -> tuple[object, ...]:
    url = URL(server)
    host = (url.host or "").removesuffix(".").removesuffix(".cluster.local")
    if host in _IN_CLUSTER_NAMES and (pods := pod_server(os.environ)):
        url = URL(pods).with_path(url.path)
    host = "127.0.0.1" if url.host == "localhost" else url.host or ""
    return url.scheme, host, url.port, url.path.rstrip("/")


def _results() -> list[kopf.ConnectionInfo | kopf.AiohttpSession]:
    return [each for each in gc.get_referrers(*_RESULTS) if isinstance(each, _RESULTS)]


def _reference_counts() -> dict[int, int]:
    return {id(result): sys.getrefcount(result) for result in _results()}
