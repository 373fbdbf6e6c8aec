"""Finds the API server and the credentials for it, and keeps them fresh."""

import asyncio
import concurrent.futures
import hashlib
import ssl
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from trimtab.model.errors import UserError
from trimtab.runtime.kubeconfig import Kubeconfig
from trimtab.runtime.logins import Proof, file_of, read_proof
from trimtab.runtime.logs import log

_REREAD_FILES_AFTER = 60.0
_LEAST_TIME_BETWEEN_LOADS = 1.0
_PLUGIN_TIMEOUT = 60.0


@dataclass(frozen=True)
class _Loaded:
    server: str
    server_name: str | None
    proxy: str | None
    authority: str
    certificate: bytes
    authorization: str | None = field(repr=False)
    valid_for: float
    serves_until: datetime | None
    """A plugin's answer does, while the plugin runs again."""


class Credentials:
    """Token files and certificates are read again each minute, exec plugins run before their
    answer expires, and both are tried again when the server answers 401.
    """

    def __init__(self, kubeconfig: Kubeconfig) -> None:
        self._kubeconfig = kubeconfig
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls_without_certificate = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._renewal: asyncio.Task[None] | None = None
        self._loaded: _Loaded
        self._loaded_at = 0.0

    @classmethod
    async def load(cls, kubeconfig: Kubeconfig) -> "Credentials":
        credentials = cls(kubeconfig)
        await credentials._reload()
        return credentials

    @property
    def server(self) -> str:
        return self._loaded.server

    @property
    def server_name(self) -> str | None:
        return self._loaded.server_name

    @property
    def proxy(self) -> str | None:
        return self._loaded.proxy

    @property
    def authority(self) -> str:
        """The certificates that vouch for the server, as PEM; empty when it is the system's."""
        return self._loaded.authority

    @property
    def certificate(self) -> bytes:
        """A digest of the client's, which tells when it has changed."""
        return self._loaded.certificate

    async def authorization(self) -> str | None:
        loaded = self._loaded
        if time.monotonic() > self._loaded_at + loaded.valid_for:
            if loaded.serves_until is not None and datetime.now(UTC) < loaded.serves_until:
                self._start_renewal()
            else:
                await self.renew()
        return self._loaded.authorization

    async def renew(self) -> None:
        # A caller that gives up must not throw away a slow plugin's work.
        await asyncio.shield(self._start_renewal())

    def _start_renewal(self) -> asyncio.Task[None]:
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._try_to_reload())
        return self._renewal

    async def _try_to_reload(self) -> None:
        if time.monotonic() < self._loaded_at + _LEAST_TIME_BETWEEN_LOADS:
            return
        try:
            await self._reload()
        except UserError as error:
            log.warning("keeping the old credentials: %s", error)
            self._loaded_at = time.monotonic()

    async def _reload(self) -> None:
        try:
            async with asyncio.timeout(_PLUGIN_TIMEOUT):
                self._loaded = await _in_daemon_thread(self._read)
        except TimeoutError:
            raise self._unusable(f"no answer in {_PLUGIN_TIMEOUT:.0f} s") from None
        self._loaded_at = time.monotonic()

    def _read(self) -> _Loaded:
        cluster = self._kubeconfig.cluster
        # Inline keys are files only until TLS has read them.
        with tempfile.TemporaryDirectory() as scratch:
            try:
                proof = read_proof(self._kubeconfig, Path(scratch))
                authority = self._trust(Path(scratch))
                certificate = self._present(proof)
            except (OSError, ValueError, TypeError) as error:
                raise self._unusable(str(error)) from None
        authorization = proof.authorization
        if authorization and not authorization.strip().isprintable():
            raise self._unusable("the token has more than one line")
        return _Loaded(
            server=cluster["server"].rstrip("/"),
            server_name=cluster.get("tls-server-name"),
            proxy=cluster.get("proxy-url"),
            authority=authority,
            certificate=certificate,
            authorization=authorization and " ".join(authorization.split()),
            valid_for=self._valid_for(proof.expiry),
            serves_until=proof.expiry,
        )

    def _trust(self, scratch: Path) -> str:
        cluster, encrypted = self._kubeconfig.cluster, self._kubeconfig.is_encrypted
        authority = file_of(cluster, "certificate-authority", scratch) if encrypted else None
        for tls in (self.tls, self.tls_without_certificate):
            if cluster.get("insecure-skip-tls-verify"):
                tls.check_hostname = False
                tls.verify_mode = ssl.CERT_NONE
            elif authority:
                tls.load_verify_locations(authority)
            else:
                tls.load_default_certs()
        return Path(authority).read_text() if authority else ""

    def _present(self, proof: Proof) -> bytes:
        if not proof.certificate:
            return b""
        # Read first: a file that changes meanwhile then counts as changed at the next reading.
        digest = hashlib.sha256(Path(proof.certificate).read_bytes()).digest()
        # A pair that fails to load, as in mid-rotation, would spoil the context that is in use.
        for tls in (ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), self.tls):
            # With no password given, OpenSSL would ask for one on the terminal.
            tls.load_cert_chain(proof.certificate, proof.key, password="")
        return digest

    def _valid_for(self, expiry: datetime | None) -> float:
        if expiry is not None:
            return 0.8 * (expiry - datetime.now(UTC)).total_seconds()
        return float("inf") if "exec" in self._kubeconfig.user else _REREAD_FILES_AFTER

    def _unusable(self, cause: str) -> UserError:
        plugin = self._kubeconfig.user.get("exec")
        remedy = (
            f"check that the plugin {plugin.get('command')!r} works by hand"
            if isinstance(plugin, dict)
            else "check its certificates, keys and token"
        )
        return UserError(
            f"cannot load credentials from {self._kubeconfig.origin}: {cause}; {remedy}"
        )


async def _in_daemon_thread(read: Callable[[], _Loaded]) -> _Loaded:
    """Unlike a pool's thread, this one cannot hold up the exit when a plugin hangs."""
    future: concurrent.futures.Future[_Loaded] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(read())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
