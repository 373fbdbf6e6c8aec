"""The HTTPS server on --secure-port. It has a thread of its own, to answer when the loop cannot."""

import asyncio
import os
import socket
import ssl
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

from aiohttp import web

from trimtab.model.errors import UserError
from trimtab.runtime.client import RateLimit
from trimtab.runtime.observe import reports
from trimtab.runtime.observe.access import Access
from trimtab.runtime.observe.health import Health, Verdict
from trimtab.runtime.options import Options
from trimtab.runtime.process import Process

_LONGEST_PROFILE = 300
# Callers need no credential to make us ask the API server about one.
_REVIEWS_PER_SECOND = 20
_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


class Server:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._options = process.services.options
        self._health = Health(process)
        limit = RateLimit(_REVIEWS_PER_SECOND, _REVIEWS_PER_SECOND)
        self._access = Access(replace(process.services.client, limit=limit))
        self._main_loop = asyncio.get_running_loop()
        self._own_loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._profiling = asyncio.Lock()

    def start(self) -> None:
        tls, listener = _tls(self._options), _listen(self._options)
        self._process.services.tasks.spawn("heartbeat", self._health.beat())
        threading.Thread(target=self._run, args=(listener, tls), name="https", daemon=True).start()

    def stop(self) -> None:
        self._own_loop.call_soon_threadsafe(self._stopping.set)

    def _run(self, listener: socket.socket, tls: ssl.SSLContext) -> None:
        with asyncio.Runner(loop_factory=lambda: self._own_loop) as runner:
            runner.run(self._serve(listener, tls))

    async def _serve(self, listener: socket.socket, tls: ssl.SSLContext) -> None:
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, listener, ssl_context=tls).start()
        await self._stopping.wait()
        await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if request.method not in ("GET", "HEAD"):
            return _refusal(HTTPStatus.METHOD_NOT_ALLOWED)
        if request.path in ("/healthz", "/livez"):
            return _verdict(self._health.liveness())
        if not (alive := self._health.liveness()).good and request.path == "/readyz":
            return _verdict(alive)
        work = self._answer(request.path, request.headers.get("Authorization", ""), request.query)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._main_loop))

    async def _answer(
        self, path: str, authorization: str, query: Mapping[str, str]
    ) -> web.Response:
        if path == "/readyz":
            return _verdict(self._health.readiness())
        debugging = ("/debug/profile", "/debug/queues", "/debug/tasks")
        if path != "/metrics" and not (self._options.profiling and path in debugging):
            return _refusal(HTTPStatus.NOT_FOUND)
        if (verdict := await self._access.check(authorization, path)) != HTTPStatus.OK:
            return _refusal(verdict)
        if path == "/metrics":
            body = reports.exposition(self._process)
            return web.Response(body=body.encode(), headers={"Content-Type": _PROMETHEUS_TEXT})
        if path == "/debug/queues":
            return web.Response(text=reports.queues(self._process))
        if path == "/debug/tasks":
            return web.Response(text=reports.tasks())
        return await self._profile(query.get("seconds", "10"))

    async def _profile(self, seconds: str) -> web.Response:
        if not (seconds.isdecimal() and 1 <= float(seconds) <= _LONGEST_PROFILE):
            text = f"seconds must be a whole number from 1 to {_LONGEST_PROFILE}\n"
            return web.Response(status=HTTPStatus.BAD_REQUEST, text=text)
        async with self._profiling:
            return web.Response(text=await reports.profile(float(seconds)))


def _verdict(verdict: Verdict) -> web.Response:
    text = "\n".join([*verdict.lines, "ok" if verdict.good else "failed"])
    return web.Response(status=200 if verdict.good else 500, text=text + "\n")


def _refusal(status: HTTPStatus) -> web.Response:
    return web.Response(status=status, text=f"{status.phrase}\n")


def _listen(options: Options) -> socket.socket:
    address = (options.bind_address, options.secure_port)
    family = socket.AF_INET6 if ":" in options.bind_address else socket.AF_INET
    try:
        return socket.create_server(address, family=family, dualstack_ipv6=address[0] == "::")
    except OSError as error:
        raise UserError(
            f"cannot listen on {address[0]} port {address[1]}: {os.strerror(error.errno or 0)}; "
            "pass another --secure-port (TRIMTAB_SECURE_PORT under kopf run), or 0 for none"
        ) from None


def _tls(options: Options) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate, key = options.tls_cert_file, options.tls_private_key_file
    if not certificate and not key:
        from trimtab.runtime.pki import Authority  # Large, and needed only here.

        with tempfile.TemporaryDirectory() as scratch:
            pair = Authority(Path(scratch), "trimtab").issue("trimtab")
            tls.load_cert_chain(pair.certificate, pair.key)
        return tls
    try:
        tls.load_cert_chain(certificate, key or None, password="")
    except OSError as error:
        raise UserError(
            f"cannot serve with the certificate {certificate!r} and the key {key!r}: {error}; "
            "pass a matching --tls-cert-file and --tls-private-key-file, in PEM"
        ) from None
    return tls
