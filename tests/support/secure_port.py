"""A manager's secure port, as a probe or Prometheus calls it."""

import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import eventually
from trimtab.sandbox.processes import free_ports


class SecurePort:
    def __init__(self, cluster):
        self._cluster = cluster
        [self.number] = free_ports(1)
        pair = cluster.plane.authority.issue("manager")
        self.flags = [
            f"--secure-port={self.number}",
            f"--tls-cert-file={pair.certificate}",
            f"--tls-private-key-file={pair.key}",
        ]
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.verify = str(cluster.plane.authority.files.certificate)

    def token_for(self, *paths):
        account = self._cluster.account([])
        if paths:
            self._cluster.bind(account, [{"nonResourceURLs": paths, "verbs": ["get"]}])
        return self._cluster.token(account)

    def get(self, path, token=None, login=None, headers=()):
        """`login` is a certificate with its key."""
        headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
        pair = login and (str(login.certificate), str(login.key))

        def answer():
            try:
                url = f"https://127.0.0.1:{self.number}{path}"
                return [self._session.get(url, headers=headers, cert=pair, timeout=30)]
            except requests.ConnectionError:
                return None

        return eventually(answer)[0]

    def samples(self, token):
        families = text_string_to_metric_families(self.get("/metrics", token).text)
        return [sample for family in families for sample in family.samples]
