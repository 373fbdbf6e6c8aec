"""Asks the API server whether a token may read a path."""

import hashlib
import time
from http import HTTPStatus

import msgspec

from trimtab.model.kinds import ACCESS_REVIEW, TOKEN_REVIEW, Kind
from trimtab.model.objects import Json
from trimtab.runtime.client import ApiError, Client
from trimtab.runtime.logs import log

_REMEMBER_FOR = 10.0
_MOST_REMEMBERED = 256


class Access:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._verdicts: dict[tuple[bytes, str], tuple[HTTPStatus, float]] = {}

    async def check(self, authorization: str, path: str) -> HTTPStatus:
        scheme, _, token = authorization.partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token or not token.isascii():
            return HTTPStatus.UNAUTHORIZED
        asked = (hashlib.sha256(token.encode()).digest(), path)
        if (known := self._verdicts.get(asked)) and time.monotonic() < known[1]:
            return known[0]
        try:
            verdict = await self._review(token, path)
        except ApiError as error:
            log.warning("cannot check a caller's right to %s: %s", path, error)
            return HTTPStatus.SERVICE_UNAVAILABLE
        if len(self._verdicts) >= _MOST_REMEMBERED:
            self._verdicts.clear()
        self._verdicts[asked] = (verdict, time.monotonic() + _REMEMBER_FOR)
        return verdict

    async def _review(self, token: str, path: str) -> HTTPStatus:
        identity = await self._ask(TOKEN_REVIEW, {"token": token})
        if not identity.get("authenticated"):
            return HTTPStatus.UNAUTHORIZED
        user = identity["user"]
        request = {name: user.get(name) for name in ("uid", "groups", "extra")}
        request["user"] = user["username"]
        request["nonResourceAttributes"] = {"path": path, "verb": "get"}
        allowed = (await self._ask(ACCESS_REVIEW, request)).get("allowed")
        return HTTPStatus.OK if allowed else HTTPStatus.FORBIDDEN

    async def _ask(self, kind: Kind, spec: Json) -> Json:
        reply = await self._client.write("POST", kind.path(), {"spec": spec})
        return dict(msgspec.json.decode(reply)["status"])
