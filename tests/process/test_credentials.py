"""Every kind of credential, against the real server."""

import asyncio
import json
import os
import sys
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import unique
from tests.support.objects import named
from trimtab.model.errors import UserError
from trimtab.model.kinds import SERVICE_ACCOUNT
from trimtab.model.times import format_time
from trimtab.runtime.client import credentials as credentials_module
from trimtab.runtime.client import kubeconfig as kubeconfig_module
from trimtab.runtime.client.credentials import Credentials
from trimtab.runtime.client.kubeconfig import find_kubeconfig
from trimtab.runtime.client.rest import ApiError, Client, RateLimit
from trimtab.runtime.client.session import Session

PREFIX = "system:serviceaccount:kube-system:"


@pytest.fixture
async def connect(monkeypatch):
    """Gives a function that asks the server who we are."""
    monkeypatch.setattr(credentials_module, "_LEAST_TIME_BETWEEN_LOADS", 0)
    sessions = []

    async def connect(path="", **arguments):
        credentials = await Credentials.load(find_kubeconfig(str(path), **arguments))
        sessions.append(Session(credentials))
        client = Client(sessions[-1], credentials.server, RateLimit())

        async def who():
            path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
            review = json.loads(await client.write("POST", path, {}))
            return review["status"]["userInfo"]["username"].removeprefix(PREFIX)

        return who

    yield connect
    for session in sessions:
        await session.aclose()


def account(bare):
    name = unique("user")
    bare.api.within("kube-system").create(SERVICE_ACCOUNT, named(name))
    return name


def plugin(tmp_path):
    """An exec plugin that answers with the content of a file, and counts its runs."""
    code = "import sys; open(sys.argv[2], 'a').write('x'); print(open(sys.argv[1]).read())"
    version = "client.authentication.k8s.io/v1"

    def answer(**status):
        credential = {"apiVersion": version, "kind": "ExecCredential", "status": status}
        (tmp_path / "answer").write_text(json.dumps(credential))

    arguments = ["-c", code, str(tmp_path / "answer"), str(tmp_path / "runs")]
    return {"exec": {"apiVersion": version, "command": sys.executable, "args": arguments}}, answer


async def test_a_certificate(bare, connect):
    who = await connect(bare.plane.kubeconfig_for("by-certificate"))
    assert await who() == "by-certificate"


async def test_files_are_relative_to_the_kubeconfig(bare, connect):
    pair = bare.plane.authority.issue("by-file")
    files = {"client-certificate": pair.certificate, "client-key": pair.key}
    user = {name: f"absent/../pki/{path.name}" for name, path in files.items()}
    who = await connect(bare.plane.write_kubeconfig(user))
    assert await who() == "by-file"


@pytest.mark.parametrize(
    ("user", "words"),
    [
        ({"client-certificate": "absent.crt"}, "client-certificate does not exist: .*absent.crt"),
        ({"client-certificate-data": "abc"}, "client-certificate-data is not base64"),
        ({"client-certificate-data": "YWJj"}, "check its certificates"),
    ],
)
async def test_an_unusable_certificate(bare, connect, user, words):
    with pytest.raises(UserError, match=words):
        await connect(bare.plane.write_kubeconfig(user))


async def test_a_token_file_is_read_again_after_a_401(bare, connect, tmp_path):
    first, second, path = account(bare), account(bare), tmp_path / "token"
    path.write_text(bare.token(first) + "\r\n")
    who = await connect(bare.plane.write_kubeconfig({"tokenFile": str(path)}))
    assert await who() == first
    path.write_text("revoked")
    who = await connect(bare.plane.write_kubeconfig({"tokenFile": str(path)}))
    path.write_text(bare.token(second))
    assert await who() == second


async def test_a_token_file_is_read_again_in_time(bare, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials_module, "_REREAD_FILES_AFTER", 0)
    first, second, path = account(bare), account(bare), tmp_path / "token"
    path.write_text(bare.token(first))
    who = await connect(bare.plane.write_kubeconfig({"tokenFile": str(path)}))
    path.unlink()
    assert await who() == first
    path.touch()
    assert await who() == first
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_text(bare.token(second) + "\r\n", encoding)
        assert await who() == second
        first, second = second, first


@pytest.mark.parametrize("noticed", ["in time", "by a 401"])
async def test_open_connections_do_not_outlast_their_certificate(
    bare, connect, monkeypatch, noticed
):
    issuer = bare.plane.authority if noticed == "in time" else bare.plane.etcd_authority
    old, new = issuer.issue("old"), bare.plane.authority.issue("new")
    if noticed == "in time":
        monkeypatch.setattr(credentials_module, "_REREAD_FILES_AFTER", 0)
    user = {"client-certificate": str(old.certificate), "client-key": str(old.key)}
    who = await connect(bare.plane.write_kubeconfig(user))
    answers = await asyncio.gather(who(), who(), who(), return_exceptions=True)
    assert set(map(str, answers)) == {"old" if noticed == "in time" else "Unauthorized"}
    old.certificate.write_bytes(new.certificate.read_bytes())
    old.key.write_bytes(new.key.read_bytes())
    assert await asyncio.gather(who(), who(), who()) == ["new"] * 3


async def test_a_certificate_whose_key_is_not_rotated_yet(bare, tmp_path):
    old, new = (bare.plane.authority.issue(name) for name in ("old", "new"))
    user = {"client-certificate": str(old.certificate), "client-key": str(old.key)}
    credentials = await Credentials.load(find_kubeconfig(str(bare.plane.write_kubeconfig(user))))
    old.certificate.write_bytes(new.certificate.read_bytes())
    with pytest.raises(UserError):
        await credentials._reload()
    async with aclosing(Session(credentials)) as session:
        with pytest.raises(ApiError, match='User "old"'):
            await Client(session, credentials.server, RateLimit()).read("/api/v1/pods")


async def test_no_request_waits_for_a_plugin_while_its_last_answer_is_good(
    bare, connect, tmp_path, monkeypatch
):
    monkeypatch.setattr(Credentials, "_valid_for", lambda *_: 0)
    user, answer = plugin(tmp_path)
    first, second = account(bare), account(bare)
    expiry = format_time(datetime.now(UTC) + timedelta(hours=1))
    answer(token=bare.token(first), expirationTimestamp=expiry)
    who = await connect(bare.plane.write_kubeconfig(user))
    (tmp_path / "answer").unlink()
    os.mkfifo(tmp_path / "answer")
    async with asyncio.timeout(30):
        assert await who() == first
    await asyncio.to_thread(answer, token=bare.token(second), expirationTimestamp=expiry)
    (tmp_path / "answer").unlink()
    async with asyncio.timeout(30):
        while await who() != second:
            pass


async def test_an_exec_plugin_runs_again_only_when_its_answer_expires(bare, connect, tmp_path):
    user, answer = plugin(tmp_path)
    first, second, now = account(bare), account(bare), datetime.now(UTC)
    answer(token=bare.token(first), expirationTimestamp=format_time(now))
    who = await connect(bare.plane.write_kubeconfig(user))
    answer(token=bare.token(second), expirationTimestamp=format_time(now + timedelta(hours=1)))
    assert [await who(), await who()] == [second, second]
    assert (tmp_path / "runs").read_text() == "xx"


async def test_a_failing_exec_plugin_is_an_error(bare, connect, tmp_path):
    user, _ = plugin(tmp_path)
    with pytest.raises(UserError, match=r"(?s)process returned 1.*works by hand"):
        await connect(bare.plane.write_kubeconfig(user))


async def test_in_cluster(bare, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(kubeconfig_module, "_POD_ACCOUNT", tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    pod = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(bare.plane.port)}
    with pytest.raises(UserError, match="automountServiceAccountToken"):
        await connect(environment=pod)
    name = account(bare)
    (tmp_path / "token").write_text(bare.token(name))
    (tmp_path / "ca.crt").write_text(bare.plane.authority.files.certificate.read_text())
    who = await connect(environment=pod)
    assert await who() == name


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("users:\n- token: 's3cret", "not valid YAML at line 2"),
        ("s3cret", "not a kubeconfig"),
        ("clusters: []", "no current-context"),
        ("current-context: a\ncontexts: [{name: b, context: {}}]", "no context 'a'.*choose from b"),
        ("current-context: a\ncontexts: {a: b}", "not a list of named contexts"),
    ],
)
def test_a_broken_kubeconfig(tmp_path, content, words):
    (tmp_path / "config").write_text(content)
    with pytest.raises(UserError, match=words) as raised:
        find_kubeconfig(str(tmp_path / "config"))
    assert "s3cret" not in str(raised.value)
