"""Keys and tokens in a running manager: RSA on a fresh cluster, and nothing that gives one away."""

import re

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support import identity
from tests.support.api import Refused
from tests.support.cluster import start_cluster
from tests.support.commands import TRIMTAB, refusal
from tests.support.identity import data_of, from_now, issued, pem_of, token_secret, who_is
from tests.support.objects import named
from tests.support.secure_port import SecurePort
from tests.support.waiting import becomes, eventually
from trimtab.model.kinds import (
    CERTIFICATE_REQUEST,
    CLUSTER_ROLE,
    EVENT,
    SECRET,
    SERVICE_ACCOUNT,
    Kind,
)
from trimtab.model.signers import KUBELET_CLIENT

KEYED = ["certificatesigningrequest-signing", "serviceaccount-token"]
CONTROLLERS = [
    *KEYED,
    "bootstrap-signer",
    "certificatesigningrequest-approving",
    "certificatesigningrequest-cleaner",
    "clusterrole-aggregation",
    "token-cleaner",
]
SECRET_HALF = "n0t4anyl0gt0sh0w"
POLICY, BINDING = (
    Kind("admissionregistration.k8s.io", "v1", name, plural, namespaced=False)
    for name, plural in [
        ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
        ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
    ]
)


def quote_secrets_in_refusals(api, names):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"]}
    check = {
        "expression": f"!(oldObject.metadata.name in {names})",
        "messageExpression": "'no: ' + string(request.operation == 'DELETE' "
        "? oldObject.data['token-secret'] : object.data.token)",
    }
    scope = {"resourceRules": [rule | {"operations": ["UPDATE", "DELETE"]}]}
    api.create(
        POLICY, named("quoting") | {"spec": {"matchConstraints": scope, "validations": [check]}}
    )
    binding = {"policyName": "quoting", "validationActions": ["Deny"]}
    api.create(BINDING, named("quoting") | {"spec": binding})

    def quotes():
        try:
            api.request("DELETE", SECRET.path("kube-system", names[0]), {"dryRun": ["All"]})
        except Refused as refused:
            return identity.encoded(SECRET_HALF) in str(refused)

    eventually(quotes)


@pytest.fixture
def rsa_cluster(tmp_path):
    """Fresh, with an RSA key for tokens and an RSA CA below its own, both saved as on Windows."""
    key = rsa.generate_private_key(65537, 2048)
    pem = pem_of(key, serialization.PrivateFormat.TraditionalOpenSSL)
    (tmp_path / "trusted").write_bytes(pem)
    trust = [f"--service-account-key-file={tmp_path}/trusted"]
    with start_cluster(nodes=0, crds=False, apiserver_flags=trust) as cluster:
        root = cluster.plane.authority.files
        issuer = x509.load_pem_x509_certificate(root.certificate.read_bytes())
        issuer_key = serialization.load_pem_private_key(root.key.read_bytes(), None)
        authority = identity.authority_for(key, issuer, issuer_key)
        for name, content in [("key", pem), ("ca", authority)]:
            (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
        yield cluster, pem, authority


def test_rsa_keys_under_stocks_identity_and_no_secret_in_any_output(rsa_cluster, tmp_path):
    cluster, pem, authority = rsa_cluster
    api, port = cluster.api.new_namespace(wait_for_account=False), SecurePort(cluster)
    system, outside = api.within("kube-system"), identity.Outside(api)
    outside.cluster_info(kubeconfig="{}")
    outside.bootstrap_token("living", secret=SECRET_HALF)
    for id_ in ("passed", "quoted"):
        outside.bootstrap_token(id_, secret=SECRET_HALF, expiration=from_now(hours=-1))
    for name in ("filled", "quoted"):
        api.create(SECRET, token_secret(name, "default"))
    quote_secrets_in_refusals(api, ["bootstrap-token-quoted", "quoted"])
    joining = outside.ask(identity.request(identity.node(), KUBELET_CLIENT))
    approved = outside.approved(identity.request("CN=ann"))
    denied = outside.ask(identity.request("CN=bob"))
    identity.decide(api, denied, "Denied", lastUpdateTime=from_now(hours=-2))

    def start(*flags):
        keys = [f"--service-account-private-key-file={tmp_path}/key"]
        for signer in ("kubelet-client", "kube-apiserver-client"):
            keys.append(f"--cluster-signing-{signer}-key-file={tmp_path}/key")
            keys.append(f"--cluster-signing-{signer}-cert-file={tmp_path}/ca")
        flags += (*keys, "--use-service-account-credentials", "--v=10")
        kubeconfig = cluster.plane.kubeconfig_for("system:kube-controller-manager")
        return cluster.start_trimtab(*flags, controllers=CONTROLLERS, kubeconfig=kubeconfig)

    mark, dry = cluster.audit.mark(), start("--dry-run", "--dry-run-delay=0")
    proposers = re.compile(r"controller ([\w-]+), \S+ would ")
    becomes(lambda: set(proposers.findall(dry.output())), set(CONTROLLERS))
    eventually(
        lambda: f"{api.namespace}/filled: data.ca.crt, data.namespace, data." in dry.output()
    )
    dry.kill()
    assert cluster.audit.writes(mark) == [] == system.names(SERVICE_ACCOUNT)

    real = start("--profiling", *port.flags)
    token = eventually(lambda: data_of(api, "filled").get("token"))
    user = eventually(lambda: who_is(identity.login_by_token(cluster, token)))
    assert user["username"] == f"system:serviceaccount:{api.namespace}:default"
    for asked, name in [(joining, "system:node:n"), (approved, "ann")]:
        holder = identity.login(cluster, issued(api, asked), chain=authority)
        assert who_is(holder)["username"] == name
    becomes(lambda: list(identity.signatures(api)), ["living"])
    becomes(lambda: system.get(SECRET, "bootstrap-token-passed"), None)
    becomes(lambda: api.get(CERTIFICATE_REQUEST, denied), None)
    eventually(lambda: api.get(CLUSTER_ROLE, "admin")["rules"])
    for verb in ("update", "delete"):
        why = f"cannot {verb} secrets: the server answered 422: ValidatingAdmissionPolicy 'quoting'"
        eventually(lambda why=why: why in real.output())
    assert "has no CA for: kubernetes.io/kubelet-serving, kubernetes.io/legacy" in real.output()
    assert "no token for the account" not in real.output()
    writers = {
        ("secrets", "update", "kube-controller-manager"),
        ("secrets", "delete", "token-cleaner"),
        ("configmaps", "update", "bootstrap-signer"),
        ("certificatesigningrequests/approval", "update", "certificate-controller"),
        ("clusterroles", "patch", "clusterrole-aggregation-controller"),
    }

    def recorded():
        return {(w.resource, w.verb, w.user.split(":")[-1]) for w in cluster.audit.writes(mark)}

    becomes(lambda: writers - recorded(), set())

    paths = ["/metrics", "/debug/queues", "/debug/tasks"]
    reader = port.token_for(*paths)
    eventually(lambda: port.get(paths[0], reader).ok)
    dumps = [port.get(path, reader).text for path in paths]
    assert f"{api.namespace}/quoted" in dumps[1]
    shown = "\n".join([dry.output(), real.output(), *dumps, str(cluster.api.list(EVENT))])
    # Each token starts with the same header, which also finds those that were never stored.
    secrets = [SECRET_HALF, token[:9], token[-30:], *pem.decode().splitlines()[1:-2]]
    secrets += [identity.encoded(text[:9]) for text in (SECRET_HALF, token)]
    assert [secret for secret in secrets if secret in shown] == []


def test_without_its_key_a_controller_says_that_it_is_off_and_reads_nothing(bare):
    mark, account = bare.audit.mark(), bare.account_for(*KEYED)
    child = bare.start_trimtab(controllers=KEYED, kubeconfig=bare.kubeconfig_of(account))
    for name, flag in zip(KEYED, ["--cluster-signing", "--service-account"], strict=True):
        assert f"controller {name} is off: there is no {flag}" in child.output()
    asked = bare.audit.requests(mark, user=f"system:serviceaccount:kube-system:{account}")
    assert {request.resource for request in asked} == {"", "leases"}


def test_an_unreadable_key_ends_the_start(bare):
    flags = [f"--kubeconfig={bare.plane.kubeconfig}", "--leader-elect=false"]
    flags += ["--controllers=serviceaccount-token", "--service-account-private-key-file=/no/key"]
    line = refusal([*TRIMTAB, "run", *flags])
    assert "cannot read --service-account-private-key-file /no/key: No such file" in line
