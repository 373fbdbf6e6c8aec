"""One request on the wire, when what stands before the API server answers oddly."""

import asyncio
import socketserver
import threading
from contextlib import aclosing, asynccontextmanager

import pytest

from tests.support.connecting import Desk, trimtab
from tests.support.objects import named
from tests.support.waypoints import Tunnel
from trimtab.model.kinds import CONFIG_MAP
from trimtab.runtime.client import rest
from trimtab.runtime.client.credentials import Credentials
from trimtab.runtime.client.fence import FenceClosed, WriteFence
from trimtab.runtime.client.kubeconfig import find_kubeconfig
from trimtab.runtime.client.rest import ApiError, Client, Permit, RateLimit
from trimtab.runtime.client.session import Session

HANG_UP = b""
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nfine"


class Scripted(socketserver.StreamRequestHandler):
    """Notes the head of each request, and sends the next of its `answers`."""

    def handle(self):
        while head := b"".join(iter(self._line, b"")).decode():
            self.rfile.read(int(head.partition("Content-Length: ")[2].partition("\r")[0] or 0))
            self.server.heard.append(head)
            answer = self.server.settings["answers"].pop(0)
            self.wfile.write(answer := answer() if callable(answer) else answer)
            if not answer.endswith(OK):
                return

    def _line(self):
        return self.rfile.readline().removeprefix(b"\r\n")


@pytest.fixture
def desk(bare, tmp_path):
    with Desk(bare, tmp_path, trimtab) as desk:
        yield desk


@asynccontextmanager
async def client_of(desk):
    credentials = await Credentials.load(find_kubeconfig(str(desk.path)))
    async with aclosing(Session(credentials)) as session:
        yield Client(session, credentials.server, RateLimit())


def answering(desk, *answers):
    server = desk.waypoint(Scripted, answers=list(answers))
    desk.write({}, {"server": server.url})
    return server


async def test_a_write_is_not_sent_if_the_fence_closes_while_it_connects(desk, space):
    fence = WriteFence()

    class Closing(Tunnel):
        def do_CONNECT(self):
            fence.close()
            super().do_CONNECT()

    proxy = desk.waypoint(Closing)
    desk.write(desk.certificate("me", "system:masters"), {"proxy-url": proxy.url})
    path = CONFIG_MAP.path(space.namespace)
    async with client_of(desk) as client:
        fence.open()
        with pytest.raises(FenceClosed):
            await client.under(Permit(fence, fence.check)).write("POST", path, named("late"))
        assert proxy.heard
        await client.write("POST", path, named("unfenced"))
    assert space.get(CONFIG_MAP, "unfenced")
    assert space.get(CONFIG_MAP, "late") is None


@pytest.mark.parametrize(
    "answer",
    [
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n" + OK,
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nfi\r\n2\r\nne\r\n0\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\nfine",
    ],
)
async def test_the_forms_of_an_answer(desk, answer):
    answering(desk, answer)
    async with client_of(desk) as client:
        assert await client.write("POST", "/api", {}) == b"fine"


@pytest.mark.parametrize("answer", [HANG_UP, OK[:10], OK[:-1], b"SSH-2.0-OpenSSH\r\n\r\n"])
async def test_a_create_with_a_broken_answer_may_have_applied_and_is_not_repeated(desk, answer):
    server = answering(desk, answer, OK)
    async with client_of(desk) as client:
        with pytest.raises(ApiError) as raised:
            await client.write("POST", "/api", {})
        assert (raised.value.code, len(server.heard)) == (0, 1)
        assert await client.read("/api") == b"fine"


async def test_a_read_is_repeated_once_when_its_connection_is_closed(desk):
    server = answering(desk, HANG_UP, OK, HANG_UP, HANG_UP)
    async with client_of(desk) as client:
        assert await client.read("/api") == b"fine"
        with pytest.raises(ApiError):
            await client.read("/api")
    assert len(server.heard) == 4


async def test_a_late_answer_does_not_pass_for_the_next(desk, monkeypatch):
    given_up = threading.Event()
    answering(desk, lambda: given_up.wait() and OK.replace(b"fine", b"late"), OK)
    async with client_of(desk) as client:
        with monkeypatch.context() as patch, pytest.raises(ApiError, match="in time"):
            patch.setattr(rest, "_REQUEST_TIMEOUT", 1)
            await client.read("/api")
        following = asyncio.create_task(client.read("/api"))
        await asyncio.sleep(0)
        given_up.set()
        assert await following == b"fine"


async def test_a_redirect_is_not_followed(desk):
    server = answering(desk, b"HTTP/1.0 307 Go\r\nLocation: /there\r\n\r\n", OK)
    async with client_of(desk) as client:
        with pytest.raises(ApiError, match="307"):
            await client.write("POST", "/api", {})
    assert len(server.heard) == 1


async def test_a_proxy_without_a_tunnel_gets_the_whole_url_and_its_login(desk):
    proxy = desk.waypoint(Scripted, answers=[OK, OK])
    server = "http://api.cluster.invalid:8001/k8s"
    desk.write({}, {"server": server, "proxy-url": f"http://me:pass@{proxy.address}"})
    async with client_of(desk) as client:
        await client.read("/api", {"a": "b c"})
        await client.write("POST", "/api", {})
    assert [head.splitlines()[0] for head in proxy.heard] == [
        f"GET {server}/api?a=b+c HTTP/1.1",
        f"POST {server}/api HTTP/1.1",
    ]
    assert all("Proxy-Authorization: Basic bWU6cGFzcw==" in head for head in proxy.heard)


async def test_a_line_break_cannot_add_a_header(desk):
    server = answering(desk, OK)
    async with client_of(desk) as client:
        with pytest.raises(ValueError):
            await client.read("/api HTTP/1.1\r\nImpersonate-User: root\r\nX: ")
    assert server.heard == []
