"""Secrets that hold a ServiceAccount's token."""

import jwt

from tests.support.identity import (
    ACCOUNT_UID,
    data_of,
    encoded,
    login_by_token,
    token_secret,
    who_is,
)
from tests.support.objects import named
from tests.support.waiting import becomes, eventually
from trimtab.model.kinds import CONFIG_MAP, SECRET, SERVICE_ACCOUNT


def test_a_secret_gets_a_token_that_the_server_accepts_and_keeps_it(cluster, api):
    uid = api.create(SERVICE_ACCOUNT, named("robot"))["metadata"]["uid"]
    api.create(SECRET, token_secret("new", "robot", note="mine"))
    api.create(SECRET, token_secret("brought", "robot", token="my-own"))
    token = eventually(lambda: data_of(api, "new").get("token"))
    published = eventually(lambda: api.get(CONFIG_MAP, "kube-root-ca.crt"))["data"]
    filled = published | {"token": token, "namespace": api.namespace, "note": "mine"}
    assert data_of(api, "new") == filled
    assert api.get(SECRET, "new")["metadata"]["annotations"][ACCOUNT_UID] == uid
    user = eventually(lambda: who_is(login_by_token(cluster, token)))
    assert (user["username"], user["uid"]) == (f"system:serviceaccount:{api.namespace}:robot", uid)
    assert jwt.get_unverified_header(token).keys() == {"alg", "kid"}
    claims = jwt.decode(token, options={"verify_signature": False})
    assert claims["iss"] == "kubernetes/serviceaccount" and "exp" not in claims

    api.patch(SECRET, "new", {"data": {"ca.crt": encoded("stale"), "namespace": None}})
    becomes(lambda: data_of(api, "new"), filled)
    brought = published | {"token": "my-own", "namespace": api.namespace}
    becomes(lambda: data_of(api, "brought"), brought)


def test_secrets_go_with_their_account_and_leave_its_list(api):
    listed = [{"name": name} for name in ("first", "second", "opaque")]
    api.create(SERVICE_ACCOUNT, named("robot") | {"secrets": listed})
    api.create(SECRET, token_secret("opaque", "robot") | {"type": "Opaque"})
    for name, account in [("first", "robot"), ("second", "robot"), ("other", "default")]:
        api.create(SECRET, token_secret(name, account))
        eventually(lambda name=name: data_of(api, name).get("token"))
    api.create(SECRET, token_secret("nobodys", "missing"))
    api.create(SECRET, token_secret("namesakes", "robot", uid="of-an-earlier-account"))
    api.delete(SECRET, "first")
    becomes(lambda: api.names(SECRET), ["opaque", "other", "second"])
    becomes(lambda: api.get(SERVICE_ACCOUNT, "robot")["secrets"], listed[1:])
    api.delete(SERVICE_ACCOUNT, "robot")
    becomes(lambda: api.names(SECRET), ["opaque", "other"])
    assert data_of(api, "opaque") == {}
