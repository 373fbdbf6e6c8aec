"""Picks one cluster and one user, by kubectl's rules.

The choice is made once. Switching contexts later must not move a running manager to another
cluster. The kubernetes library's own merge is not used: it lets the last file's current-context
win, where kubectl takes the first.
"""

import copy
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from trimtab.model.errors import UserError
from trimtab.model.objects import Json

_POD_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Kubeconfig:
    origin: str
    cluster: Json
    user: Json = field(repr=False)
    namespace: str = ""
    """The context's, or the pod's."""

    @property
    def is_encrypted(self) -> bool:
        return urlsplit(self.cluster["server"]).scheme == "https"

    def document(self) -> Json:
        """A copy, since the kubernetes library writes into it."""
        cluster, user = copy.deepcopy((self.cluster, self.user))
        return {
            "current-context": "chosen",
            "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
            "clusters": [{"name": "chosen", "cluster": cluster}],
            "users": [{"name": "chosen", "user": user}],
        }


def find_kubeconfig(
    path: str = "", context: str = "", server: str = "", environment: Mapping[str, str] = os.environ
) -> Kubeconfig:
    listed = [
        Path(p).expanduser() for p in environment.get("KUBECONFIG", "").split(os.pathsep) if p
    ]
    if path:
        found = _from_files([Path(path).expanduser()], context)
    elif listed:
        found = _from_files(listed, context)
    elif environment.get("KUBERNETES_SERVICE_HOST") and not context:
        found = _in_cluster(environment)
    else:
        found = _from_files([Path.home() / ".kube" / "config"], context)
    url = _server_url(server or found.cluster.get("server"), "--master" if server else found.origin)
    return replace(found, cluster={**found.cluster, "server": url})


def _in_cluster(environment: Mapping[str, str]) -> Kubeconfig:
    if not (_POD_ACCOUNT / "token").exists():
        raise UserError(
            f"this pod has no token in {_POD_ACCOUNT}: "
            "set automountServiceAccountToken, or pass --kubeconfig"
        )
    host = environment["KUBERNETES_SERVICE_HOST"]
    address = f"[{host}]" if ":" in host else host
    cluster = {
        "server": f"https://{address}:{environment.get('KUBERNETES_SERVICE_PORT', '443')}",
        "certificate-authority": str(_POD_ACCOUNT / "ca.crt"),
    }
    user, home = {"tokenFile": str(_POD_ACCOUNT / "token")}, _POD_ACCOUNT / "namespace"
    namespace = home.read_text().strip() if home.exists() else ""
    return Kubeconfig("the pod's service account", cluster, user, namespace)


def _from_files(paths: list[Path], context: str) -> Kubeconfig:
    origin = os.pathsep.join(map(str, paths))
    files = {path: _parse(path) for path in paths if path.exists()}
    if not files:
        raise UserError(
            f"no kubeconfig at {origin}: pass --kubeconfig or set KUBECONFIG "
            "('trimtab sandbox' starts a cluster to try)"
        )
    current = (document.get("current-context") for document in files.values())
    if not (context := context or next(filter(None, current), "")):
        raise UserError(f"{origin} has no current-context: pass --context, or set one with kubectl")
    chosen = _entry(files, "context", context)
    cluster = _entry(files, "cluster", chosen.get("cluster", ""))
    user = _entry(files, "user", chosen["user"]) if chosen.get("user") else {}
    if "as" in user:
        raise UserError(f"{origin} impersonates a user, which Trimtab cannot: remove 'as' from it")
    if "tokenFile" in user:
        user.pop("token", None)
    return Kubeconfig(origin, cluster, user, str(chosen.get("namespace", "")))


def _parse(path: Path) -> Json:
    try:
        documents = _documents(path.read_bytes())
    except OSError as error:
        raise UserError(f"cannot read the kubeconfig {path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        # The error's own text quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise UserError(f"the kubeconfig {path} is not valid YAML{where}: correct it") from None
    if documents and not isinstance(documents[0], dict):
        raise UserError(
            f"{path} is not a kubeconfig: pass a file with clusters, users and contexts"
        )
    return documents[0] if documents else {}


def _documents(content: bytes) -> list[Any]:
    # From bytes, both parsers find the encoding themselves: PowerShell's ">" writes UTF-16.
    try:
        return [json.loads(content)]  # YAML's parser refuses JSON that is indented with tabs.
    except ValueError:
        return [document for document in yaml.safe_load_all(content) if document is not None]


def _entry(files: Mapping[Path, Json], section: str, name: object) -> Json:
    known = []
    for path, document in files.items():
        entries = document.get(f"{section}s") or []
        if not isinstance(entries, list) or not all(
            isinstance(entry, dict) and isinstance(entry.get(section) or {}, dict)
            for entry in entries
        ):
            raise UserError(f"'{section}s' in {path} is not a list of named {section}s: correct it")
        for entry in entries:
            if str(entry.get("name")) == str(name):
                return _anchored(entry.get(section) or {}, path.absolute().parent)
            known.append(str(entry.get("name")))
    raise UserError(
        f"no {section} {name!r} in {os.pathsep.join(map(str, files))}: "
        + (f"choose from {', '.join(known)}" if known else "add it")
    )


def _anchored(entry: Json, directory: Path) -> Json:
    """Drops empty fields, and makes paths relative to the file that names them."""
    entry = {name: value for name, value in entry.items() if value not in (None, "")}
    for name in _FILE_FIELDS:
        if name in entry:
            entry[name] = os.path.normpath(directory / str(entry[name]))
    plugin = entry.get("exec")
    if isinstance(plugin, dict) and os.sep in str(plugin.get("command")):
        entry["exec"] = {**plugin, "command": str(directory / plugin["command"])}
    return entry


def _server_url(server: Any, origin: str) -> str:
    url = str(server or "").strip()
    url = url if "://" in url else f"https://{url}"
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise UserError(f"the server {server!r} in {origin} is not a URL: write https://HOST:PORT")
