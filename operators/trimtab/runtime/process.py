"""Puts the parts together: one connection, one cache, and workers for each controller."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from trimtab.config import catalog
from trimtab.config.options import Options
from trimtab.model.errors import UserError
from trimtab.model.objects import Object
from trimtab.model.view import Source
from trimtab.runtime.cache.discovery import Discovery
from trimtab.runtime.cache.lister import SharedLister
from trimtab.runtime.cache.shared import Cache
from trimtab.runtime.client.accounts import AccountToken
from trimtab.runtime.client.credentials import Credentials
from trimtab.runtime.client.fence import WriteFence
from trimtab.runtime.client.kubeconfig import find_kubeconfig
from trimtab.runtime.client.rest import ApiError, Client, RateLimit, patiently
from trimtab.runtime.client.server import read_features, served_version
from trimtab.runtime.client.session import Session
from trimtab.runtime.controller.declaration import Declaration
from trimtab.runtime.controller.workers import Workers
from trimtab.runtime.observe.logs import ALL_RUNNING, log
from trimtab.runtime.services import Services
from trimtab.runtime.tasks import Tasks, for_each

_FIRST_ANSWER_TIMEOUT = 15.0
_FIRST_ATTEMPTS = 5
_ASKED_AT_ONCE = 2


class Process:
    def __init__(
        self,
        options: Options,
        credentials: Credentials,
        fed_by_kopf: Collection[Source[Object]] = (),
    ) -> None:
        self.credentials = credentials
        if options.dry_run:
            message = "dry run: nothing is written; a write is logged if still needed after %g s"
            log.info(message, options.dry_run_delay)
        limit = RateLimit(options.kube_api_qps, options.kube_api_burst)
        client = Client(Session(credentials), credentials.server, limit, read_only=options.dry_run)
        tasks = Tasks()
        cache = Cache(client, tasks, fed_by_kopf)
        discovery = Discovery(client, cache, tasks)
        self.services = Services(
            options,
            client,
            cache,
            discovery,
            WriteFence(),
            tasks,
            credentials.authority,
            self._client_of,
        )
        self._sessions = [client.session]
        self.started = False
        self.workers: list[Workers] = []
        """Of the built-in controllers, and of an author's reconcilers."""
        self.obstacles: Callable[[], Iterable[str]] = tuple
        """Why an author's operator is not ready."""

    async def check_connection(self) -> None:
        server = self.credentials.server
        try:
            async with asyncio.timeout(_FIRST_ANSWER_TIMEOUT):
                await self._first_answer()
        except (ApiError, TimeoutError) as error:
            if isinstance(error, ApiError) and error.code in (401, 403):
                raise UserError(
                    f"the API server at {server} rejects the credentials: {error}; "
                    "renew them, or pass another --kubeconfig"
                ) from None
            raise UserError(
                f"cannot reach the API server at {server}: {str(error) or 'no answer'}; "
                "check that it is up, and that the kubeconfig has its address and its CA"
            ) from None

    async def _first_answer(self) -> None:
        """No connection at all is likelier a wrong address than a passing fault."""
        for attempts_left in reversed(range(_FIRST_ATTEMPTS)):
            try:
                await self.services.client.read("/api")
                return
            except ApiError as error:
                if error.code < 500 or not attempts_left:
                    raise
            await asyncio.sleep(1)

    async def learn_features(self, controllers: Sequence[Declaration]) -> None:
        """Reads the server's version, and picks the version of each kind that has several."""
        client, options = self.services.client, self.services.options

        async def pick(store: SharedLister[Any]) -> None:
            ask = partial(served_version, client, store.kind, store.versions)
            store.serve_as(await patiently(ask, f"look for {store.kind}"))

        try:
            ask = partial(read_features, client, options)
            features = await patiently(ask, "read the server's version")
            self.services = replace(self.services, features=features)
            gated = [each for each in controllers if each.gate and features.on(each.gate)]
            stores = [s for each in gated for s in each.stores if isinstance(s, SharedLister)]
            await for_each((store for store in stores if store.versions), pick, _ASKED_AT_ONCE)
        except ApiError as error:
            raise UserError(f"cannot tell what the API server offers: {error}") from None

    def start(self, controllers: Sequence[Declaration]) -> None:
        """Fills the cache. Nothing is reconciled until the fence opens."""
        started = []
        for controller in controllers:
            if reason := self._why_off(controller):
                log.info("controller %s is off: %s", controller.name, reason)
            else:
                started.append(Workers(controller, self.services))
        for each in started:
            each.start()
        self.workers += started
        self.started = True
        self.services.tasks.spawn("start-up", self._report_start(started))

    def _why_off(self, controller: Declaration) -> str:
        if controller.gate and not self.services.features.on(controller.gate):
            return f"it needs the feature gate {controller.gate}"
        if isinstance(subject := controller.subject.store, SharedLister) and not subject.is_served:
            return f"the API server does not offer {subject.kind}"
        return controller.off_because(self.services.options) if controller.off_because else ""

    async def _report_start(self, started: Sequence[Workers]) -> None:
        for each in started:
            await each.wait_until_running()
        log.info("%s: %s", ALL_RUNNING, ", ".join(each.name for each in started) or "none")

    async def stop(self) -> None:
        self.services.fence.close()
        await self.services.tasks.cancel_all()
        for session in self._sessions:
            await session.aclose()

    async def client_from(self, kubeconfig: str) -> Client:
        """With another kubeconfig's login, or the manager's own if none is named."""
        if not kubeconfig:
            return self.services.client
        credentials = await Credentials.load(find_kubeconfig(kubeconfig))
        self._sessions.append(Session(credentials))
        return replace(self.services.client, session=self._sessions[-1], server=credentials.server)

    def _client_of(self, controller: str) -> Client:
        options, manager = self.services.options, self.services.client
        account = catalog.stock_names(controller).account
        if options.dry_run or not (options.use_service_account_credentials and account):
            return manager
        token = AccountToken(manager, options.service_account_namespace, account)
        self._sessions.append(Session(self.credentials, login=token))
        return replace(manager, session=self._sessions[-1])


async def load_credentials(options: Options) -> Credentials:
    return await Credentials.load(
        find_kubeconfig(options.kubeconfig, options.context, options.master)
    )
