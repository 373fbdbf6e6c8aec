"""The API server's own record of who asked for what."""

import json
from dataclasses import dataclass
from datetime import datetime

import yaml

_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [
        {"level": "None", "users": ["system:apiserver", "system:kube-scheduler"]},
        {"level": "None", "users": ["admin", "simulated-nodes"], "verbs": ["get", "list"]},
        {"level": "Metadata"},
    ],
}
_READS = ("get", "list", "watch")


@dataclass(frozen=True)
class Request:
    user: str
    verb: str
    resource: str
    namespace: str
    name: str
    code: int
    uri: str
    received: datetime


class Audit:
    def __init__(self, directory):
        policy, self._log = directory / "audit-policy.yaml", directory / "audit.log"
        policy.write_text(yaml.safe_dump(_POLICY))
        self.flags = [f"--audit-policy-file={policy}", f"--audit-log-path={self._log}"]
        self.flags.append("--audit-log-maxsize=10000")

    def mark(self):
        """A position from which to read later."""
        return self._log.stat().st_size

    def requests(self, since, **wanted):
        with self._log.open("rb") as log:
            log.seek(since)
            lines = [line for line in log if line.startswith(b'{"kind"') and line.endswith(b"\n")]
        found = (_request(json.loads(line)) for line in lines)
        return [r for r in found if all(getattr(r, name) == v for name, v in wanted.items())]

    def writes(self, since, **wanted):
        """The managers' writes, without Events, dry runs and the election's."""
        return [
            request
            for request in self.requests(since, **wanted)
            if request.verb not in _READS
            and request.user not in ("admin", "simulated-nodes")
            and request.resource not in ("events", "leases", "clusterkopfpeerings")
            and request.resource != "serviceaccounts/token"
            and not request.resource.endswith("reviews")
            and "dryRun=" not in request.uri
        ]


def _request(entry):
    target = entry.get("objectRef", {})
    return Request(
        user=entry["user"].get("username", ""),
        verb=entry["verb"],
        resource="/".join(filter(None, [target.get("resource"), target.get("subresource")])),
        namespace=target.get("namespace", ""),
        name=target.get("name", ""),
        code=entry.get("responseStatus", {}).get("code", 0),
        uri=entry["requestURI"],
        received=datetime.fromisoformat(entry["requestReceivedTimestamp"]),
    )
