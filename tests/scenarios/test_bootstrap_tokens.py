"""Signing `cluster-info`, and deleting expired bootstrap tokens. Both are off by default."""

import base64
import hmac

from tests.support.identity import Outside, bootstrap_token, from_now, signatures
from tests.support.objects import named
from tests.support.waiting import becomes, stays
from trimtab.model.kinds import CONFIG_MAP, SECRET


def signature(content, id_, secret):
    header, payload = (
        base64.urlsafe_b64encode(part.encode()).rstrip(b"=")
        for part in (f'{{"alg":"HS256","kid":"{id_}"}}', content)
    )
    mac = hmac.digest(secret.encode(), header + b"." + payload, "sha256")
    return (header + b".." + base64.urlsafe_b64encode(mac).rstrip(b"=")).decode()


def test_live_tokens_sign_and_expired_ones_go(bare, space, manager):
    system, public = bare.api.within("kube-system"), bare.api.within("kube-public")
    secret, past = "fedcba9876543210", from_now(hours=-1)
    with Outside(bare.api) as outside:
        outside.cluster_info(kubeconfig="clusters: [é]\n", note="kept", **{"jws-kubeconfig-x": "y"})
        kept = [
            outside.bootstrap_token("always", secret=secret),
            outside.bootstrap_token("future", secret=secret, expiration="2999-01-01T1:00:00+01:00"),
            outside.bootstrap_token("nosign", usage_bootstrap_signing="True"),
            outside.bootstrap_token("nohalf", secret=""),
            outside.bootstrap_token("toolong"),
            outside.bootstrap_token("unlike", token_id="others"),
            outside.create(
                SECRET, bootstrap_token("opaque", expiration=past) | {"type": ""}, "kube-system"
            ),
        ]
        expired = [
            outside.bootstrap_token("passed", expiration=past),
            outside.bootstrap_token("nozone", expiration="2999-01-01T00:00:00"),
            outside.create(
                SECRET, bootstrap_token("oddone", expiration=past) | named("odd"), "kube-system"
            ),
        ]
        elsewhere = space.create(SECRET, bootstrap_token("abroad", expiration=past))
        bare.start_only(manager, "bootstrap-signer", "token-cleaner")

        def signed(content, *ids):
            return {id_: signature(content, id_, secret) for id_ in ids}

        becomes(lambda: signatures(space), signed("clusters: [é]\n", "always", "future"))
        expired.append(outside.bootstrap_token("shorty", expiration=from_now(seconds=2)))
        becomes(lambda: [system.get(SECRET, each) for each in expired], [None] * len(expired))
        stays(lambda: all(system.get(SECRET, each) for each in kept), True, 0.3)
        assert space.get(SECRET, elsewhere)

        public.patch(CONFIG_MAP, "cluster-info", {"data": {"kubeconfig": "new"}})
        becomes(lambda: signatures(space), signed("new", "always", "future"))
        system.delete(SECRET, "bootstrap-token-always")
        becomes(lambda: signatures(space), signed("new", "future"))
        assert public.get(CONFIG_MAP, "cluster-info")["data"]["note"] == "kept"
