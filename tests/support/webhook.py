"""A mutating admission webhook on loopback, for one namespace."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.objects import named, replicas
from tests.support.waiting import eventually
from trimtab.model.kinds import REPLICA_SET, Kind

_CONFIGURATION = Kind(
    "admissionregistration.k8s.io",
    "v1",
    "MutatingWebhookConfiguration",
    "mutatingwebhookconfigurations",
    namespaced=False,
)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        patch = _encoded(json.dumps(self.server.patch_for(request["object"])).encode())
        answer = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
        body = json.dumps(review | {"response": answer}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def mutating_replica_sets(cluster, api, patch_for):
    """`patch_for` gives a JSON patch for each ReplicaSet that is created or updated."""
    authority = cluster.plane.authority
    pair, tls = authority.issue("webhook"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pair.certificate, pair.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        asked = threading.Event()
        server.patch_for = lambda obj: asked.set() or patch_for(obj)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": [REPLICA_SET.plural]}
        webhook = {
            "name": "mutate.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": api.namespace}},
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": _encoded(authority.files.certificate.read_bytes()),
            },
        }
        api.create(_CONFIGURATION, named(api.namespace) | {"webhooks": [webhook]})
        try:
            probe, path = replicas(REPLICA_SET, "probe", 0), REPLICA_SET.path(api.namespace)
            eventually(lambda: api.request("POST", path, probe, dryRun="All") and asked.is_set())
            yield
        finally:
            api.delete(_CONFIGURATION, api.namespace)
            server.shutdown()


def _encoded(data):
    return base64.b64encode(data).decode()
