"""What a kubeconfig's user has to show: a token, a client certificate, or a plugin's answer."""

import base64
import contextlib
import json
import logging
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from trimtab.model.objects import Json
from trimtab.runtime.kubeconfig import Kubeconfig

_NEED_THE_LIBRARY = {"exec", "auth-provider", "username"}


@dataclass(frozen=True)
class Proof:
    authorization: str | None = field(repr=False)
    certificate: str | None
    key: str | None
    expiry: datetime | None = None


def read_proof(kubeconfig: Kubeconfig, scratch: Path) -> Proof:
    """TLS reads keys only from files, so inline ones are written to `scratch`.

    Raises OSError, ValueError or TypeError.
    """
    user = _with_token_read(kubeconfig.user)
    if _NEED_THE_LIBRARY & user.keys():
        return _from_library(replace(kubeconfig, user=user), scratch)
    token = user.get("token")
    encrypted = kubeconfig.is_encrypted
    return Proof(
        f"Bearer {token}" if token else None,
        file_of(user, "client-certificate", scratch) if encrypted else None,
        file_of(user, "client-key", scratch) if encrypted else None,
    )


def file_of(entry: Json, name: str, scratch: Path) -> str | None:
    """Of a field that is given inline as NAME-data, or else as a path."""
    if data := entry.get(f"{name}-data"):
        try:
            (scratch / name).write_bytes(base64.b64decode(data))
        except (ValueError, TypeError):
            raise ValueError(f"its {name}-data is not base64") from None
        return str(scratch / name)
    if name in entry and not Path(entry[name]).is_file():
        raise ValueError(f"its {name} does not exist: {entry[name]}")
    return entry.get(name)


def _with_token_read(user: Json) -> Json:
    """The library would take an empty token file for no token."""
    user = dict(user)
    if path := user.pop("tokenFile", None):
        data = Path(path).read_bytes()
        user["token"] = data.decode(json.detect_encoding(data)).strip()
        if not user["token"]:
            raise ValueError(f"the token file {path} is empty")
    return user


def _from_library(kubeconfig: Kubeconfig, scratch: Path) -> Proof:
    # Importing it takes a quarter of the start-up's imports, and a pod's login has no use for it.
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException
    from kubernetes.config.kube_config import KubeConfigLoader

    config = Configuration()
    with _library_errors() as errors:
        try:
            loader = KubeConfigLoader(kubeconfig.document(), temp_file_path=str(scratch))
            loader.load_and_set(config)
        except ConfigException as error:
            errors.append(str(error))
    if errors:
        raise ValueError(errors[0])
    expiry = getattr(loader, "expiry", None)
    return Proof(config.api_key.get("BearerToken"), config.cert_file, config.key_file, expiry)


@contextlib.contextmanager
def _library_errors() -> Iterator[list[str]]:
    """The library only logs a failed exec plugin, and would then go on as nobody."""
    errors: list[str] = []
    thread = threading.get_ident()

    def capture(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            errors.append(record.getMessage())
        return record.thread != thread

    logging.root.addFilter(capture)
    try:
        yield errors
    finally:
        logging.root.removeFilter(capture)
