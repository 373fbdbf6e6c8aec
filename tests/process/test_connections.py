"""What one request does not show: waiting for a plugin, renewals, and whole commands."""

import asyncio
import json
import os
import pty
import subprocess
from contextlib import aclosing
from datetime import UTC, datetime
from pathlib import Path

import aiohttp
import psutil
import pytest

from tests.support.commands import TRIMTAB, survivors
from tests.support.connecting import Desk, kubectl, trimtab
from tests.support.objects import ask_for
from tests.support.programs import find_program
from tests.support.waiting import becomes, eventually
from tests.support.waypoints import Listener, Socks
from trimtab.model.kinds import POD
from trimtab.model.times import format_time
from trimtab.runtime.client import credentials as credentials_module
from trimtab.runtime.client import oidc as oidc_module
from trimtab.runtime.client.credentials import Credentials
from trimtab.runtime.client.kubeconfig import find_kubeconfig
from trimtab.runtime.client.session import Session


@pytest.fixture
def desk(bare, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials_module, "_LEAST_TIME_BETWEEN_LOADS", 0)
    with Desk(bare, tmp_path, trimtab) as desk:
        yield desk


async def load(desk):
    return await Credentials.load(find_kubeconfig(str(desk.path)))


async def test_only_a_renewal_gives_up_on_a_plugin(desk, monkeypatch, caplog):
    monkeypatch.setattr(credentials_module, "_RENEWAL_TIMEOUT", 0.2)
    os.mkfifo(signed_in := desk.directory / "signed-in")
    status = {"token": "first", "expirationTimestamp": format_time(datetime.now(UTC))}
    desk.write(desk.plugin(status, f"read _ < {signed_in}"))
    loading = asyncio.create_task(load(desk))
    assert not (await asyncio.wait([loading], timeout=0.4))[0]
    await asyncio.to_thread(signed_in.write_text, "\n")
    assert await (await loading).authorization() == "Bearer first"
    assert "gave no answer" in caplog.text

    def plugins():
        return [child for child in psutil.Process().children() if child.name() == "sh"]

    await asyncio.to_thread(becomes, lambda: survivors(plugins()), [])


def test_a_plugin_whose_answer_has_no_end(desk):
    desk.write(desk.plugin({}, "exec yes"))
    desk.refuses("over 1 MiB")


@pytest.mark.parametrize("mode", ["Always", "Never"])
def test_a_plugin_may_ask_at_the_terminal(desk, space, mode):
    heard = desk.directory / "heard"
    script = f'read code; printf "%s\\n" "$code" "$KUBERNETES_EXEC_INFO" > {heard}'
    pair = desk.plane.authority.issue("me", "system:masters")
    status = {"clientCertificateData": pair.certificate.read_text()}
    status["clientKeyData"] = pair.key.read_text()
    text = desk.write(desk.plugin(status, script, interactiveMode=mode)).read_bytes()
    keyboard, terminal, pipe, into_pipe = *pty.openpty(), *os.pipe()
    for descriptor in (keyboard, terminal, pipe):
        desk.callback(os.close, descriptor)
    os.write(keyboard, b"1234\n")
    os.write(into_pipe, text)
    os.close(into_pipe)
    # The kubeconfig comes as from the shell's <(...), and so can be read only once.
    command = [*TRIMTAB, "explain", "-n", space.namespace, f"--kubeconfig=/dev/fd/{pipe}"]
    subprocess.run(command, stdin=terminal, pass_fds=[pipe], check=True, timeout=60)
    code, told = heard.read_text().splitlines()
    interactive = json.loads(told)["spec"]["interactive"]
    assert (code, interactive) == (("1234", True) if mode == "Always" else ("", False))


@pytest.mark.parametrize("saved", [True, False])
async def test_a_refresh_token_is_never_used_twice(desk, monkeypatch, caplog, saved):
    issuer = desk.oidc()
    if saved:
        await load(desk)
        credentials = await load(desk)
        desk.path.write_text(desk.path.read_text().replace(issuer.settings["id_token"], "''"))
        kubectl(desk)
    else:
        desk.save("", "config.lock")
        credentials = await load(desk)
        assert "cannot save the renewed tokens" in caplog.text
    monkeypatch.setattr(oidc_module.Oidc, "_has_expired", lambda _: True)
    await credentials.renew()
    assert issuer.heard == (["0", "1", "2"] if saved else ["0", "1"])


async def test_credentials_do_not_follow_a_redirect(desk):
    serving = desk.plane.authority.issue("listener")
    elsewhere = desk.waypoint(Listener, serving)
    server = desk.waypoint(Listener, serving, redirect=elsewhere.url)
    desk.write({"token": "mine"}, {"server": server.url})
    async with aclosing(Session(await load(desk))) as session:
        with pytest.raises(aiohttp.ClientConnectionError, match="not following a redirect"):
            await session.http.get(server.url)
    assert (server.heard, elsewhere.heard) == (["Bearer mine"], [])


def test_a_manager_with_a_plugin_a_proxy_impersonation_and_accounts(bare, space, desk):
    """The impersonated user asks for the controller's token. The controller impersonates nobody."""
    real = bare.account([])
    bare.bind(real, [{"apiGroups": [""], "resources": ["*"], "verbs": ["impersonate"]}])
    user = desk.plugin({"token": bare.token(real)})
    user |= {"as": "jane", "as-groups": ["system:masters"]}
    proxy = f"socks5://{desk.waypoint(Socks).address}"
    far = {"server": "https://api.cluster.invalid", "tls-server-name": "localhost"}
    mark = bare.audit.mark()
    bare.start_trimtab(
        "--use-service-account-credentials",
        controllers=["replicaset"],
        kubeconfig=desk.write(user, far | {"proxy-url": proxy}),
    )
    ask_for(space, 1)
    becomes(lambda: len(space.list(POD)), 1)

    def creators(resource):
        found = bare.audit.requests(mark, verb="create", resource=resource, code=201)
        return {(r.user.rpartition(":")[2], r.acting_as) for r in found if r.user != "admin"}

    assert eventually(lambda: creators("pods")) == {("replicaset-controller", "")}
    assert creators("serviceaccounts/token") == {(real, "jane")}


def test_kubectl_trimtab_in_a_pod_uses_the_home_kubeconfig(desk, space):
    desk.save(desk.document(desk.certificate("me", "system:masters")), ".kube/config")
    host, port = (own_cluster := desk.waypoint(Listener)).address.split(":")
    variables = {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}
    variables |= {"HOME": str(desk.directory), "PATH": str(Path(TRIMTAB[0]).parent)}
    command = [find_program("kubectl"), "trimtab", "explain", f"namespace/{space.namespace}"]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr, own_cluster.heard) == (0, "", [])
    assert space.namespace in done.stdout
