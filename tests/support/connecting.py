"""Writes a kubeconfig, and asks the server who that makes us, through Trimtab or kubectl."""

import asyncio
import base64
import contextlib
import json
import os
import subprocess
import sys
from contextlib import aclosing

import jwt
import pytest
import yaml

from tests.support.api import unique
from tests.support.objects import named
from tests.support.programs import find_program
from tests.support.waypoints import Issuer, Listener, Waypoint
from trimtab.model.errors import UserError
from trimtab.model.kinds import SERVICE_ACCOUNT
from trimtab.runtime.client.credentials import Credentials
from trimtab.runtime.client.kubeconfig import find_kubeconfig
from trimtab.runtime.client.rest import ApiError, Client, RateLimit
from trimtab.runtime.client.session import Session

V1 = "client.authentication.k8s.io/v1"
EXPIRED = jwt.encode({"exp": 1}, "k" * 32)
_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}


class Refused(Exception):
    pass


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


class Desk(contextlib.ExitStack):
    def __init__(self, cluster, directory, client):
        super().__init__()
        self._cluster, self._client = cluster, client
        self.plane, self.directory = cluster.plane, directory
        self.authority = self.plane.authority.files.certificate
        self.path = directory / "config"
        self.variables = {"KUBECONFIG": str(self.path), "HOME": str(directory)}

    def document(self, user=None, cluster=None, name="it"):
        """By default the user is "me", by certificate. A None takes a field out."""
        server = {"server": self.plane.url, "certificate-authority": str(self.authority)}
        server = {
            key: value for key, value in (server | (cluster or {})).items() if value is not None
        }
        return {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": server}],
            "users": [{"name": name, "user": self.certificate("me") if user is None else user}],
        }

    def write(self, user=None, cluster=None):
        return self.save(self.document(user, cluster))

    def save(self, document, name="config"):
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(document if isinstance(document, str) else yaml.safe_dump(document))
        return path

    def list(self, *paths):
        self.variables["KUBECONFIG"] = os.pathsep.join(map(str, paths))

    def certificate(self, name, *groups):
        pair = self.plane.authority.issue(name, *groups)
        return {"client-certificate": str(pair.certificate), "client-key": str(pair.key)}

    def token(self, name="me"):
        """`who` gives that name for it."""
        account = unique(f"{name}.by-token")
        self._cluster.api.within("kube-system").create(SERVICE_ACCOUNT, named(account))
        return self._cluster.token(account)

    def plugin(self, status, script="", answer=None, **settings):
        """A user whose plugin runs the shell script, and then answers."""
        answer = {"apiVersion": V1, "kind": "ExecCredential", "status": status} | (answer or {})
        path = self.save(json.dumps(answer), "answer")
        plugin = {"apiVersion": V1, "interactiveMode": "IfAvailable", "command": "/bin/sh"}
        return {"exec": plugin | {"args": ["-c", f"{script}\ncat {path}"]} | settings}

    def oidc(self, changes=None, **settings):
        """The API server takes a ServiceAccount's token, which is a JWT as an ID token is."""
        serving = self.plane.authority.issue("issuer")
        issuer = self.waypoint(Issuer, serving, id_token=self.token("renewed"), **settings)
        config = {"idp-issuer-url": issuer.url + "/", "client-id": "me", "client-secret": "hush"}
        config |= {"id-token": EXPIRED, "refresh-token": "0"}
        config |= {"idp-certificate-authority": str(self.authority)} | (changes or {})
        self.write({"auth-provider": {"name": "oidc", "config": config}})
        return issuer

    def waypoint(self, handler, serving=None, **settings):
        return self.enter_context(Waypoint(handler, self.plane, serving, **settings))

    def user(self):
        return self._client(self)["status"]["userInfo"]

    def who(self):
        return self.user()["username"].rpartition(":")[2].partition(".by-token")[0]

    def refuses(self, words):
        """Only Trimtab's words are checked."""
        with pytest.raises(Refused, match=words if self._client is trimtab else None) as raised:
            self.user()
        assert self._client is kubectl or "s3cret" not in str(raised.value)


def trimtab(desk):
    async def review():
        credentials = await Credentials.load(find_kubeconfig(environment=desk.variables))
        async with aclosing(Session(credentials)) as session:
            client = Client(session, credentials.server, RateLimit())
            return json.loads(await client.write("POST", _REVIEWS, _REVIEW))

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", desk.variables["HOME"])
        try:
            return asyncio.run(review())
        except (UserError, ApiError) as error:
            raise Refused(str(error)) from error


def kubectl(desk):
    # Without a server, kubectl would try port 8080, which is not ours.
    variables = {"KUBERNETES_MASTER": desk.waypoint(Listener).url, "PATH": os.defpath}
    body = desk.save(json.dumps(_REVIEW), "review.json")
    done = subprocess.run(
        [find_program("kubectl"), "create", "--raw", _REVIEWS, "-f", body],
        env=variables | desk.variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    sys.stderr.write(done.stderr)
    if done.returncode:
        raise Refused(done.stderr)
    return json.loads(done.stdout)
