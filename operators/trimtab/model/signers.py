"""Kubernetes' own signers, and what each agrees to certify."""

from collections.abc import Collection
from dataclasses import dataclass

from trimtab.model.kinds import CERTIFICATE_REQUEST, Kind

KUBELET_CLIENT = "kubernetes.io/kube-apiserver-client-kubelet"
KUBELET_SERVING = "kubernetes.io/kubelet-serving"
API_CLIENT = "kubernetes.io/kube-apiserver-client"
LEGACY = "kubernetes.io/legacy-unknown"
SIGNERS = (KUBELET_CLIENT, KUBELET_SERVING, API_CLIENT, LEGACY)

SIGNER = Kind(CERTIFICATE_REQUEST.group, "v1", "Signer", "signers", namespaced=False)
"""Not served: it exists only in roles."""

_NODES, _NODE_PREFIX = "system:nodes", "system:node:"
_NEEDED_USAGES = {
    KUBELET_CLIENT: {"client auth", "digital signature"},
    KUBELET_SERVING: {"server auth", "digital signature"},
    API_CLIENT: {"client auth"},
}
_HARMLESS_USAGES = {"digital signature", "key encipherment"}


@dataclass(frozen=True)
class Applicant:
    """The names that a request wants certified."""

    common_names: tuple[str, ...] = ()
    organizations: tuple[str, ...] = ()
    has_host: bool = False
    """A DNS name or an IP address among its alternative names."""
    has_email_or_uri: bool = False


def objection(signer: str, applicant: Applicant, usages: Collection[str]) -> str:
    """Why one of SIGNERS refuses this request. Empty if it does not."""
    if signer == LEGACY:
        return ""
    if signer != API_CLIENT and (reason := _objection_to_node(signer, applicant)):
        return reason
    needed = _NEEDED_USAGES[signer]
    if missing := needed.difference(usages):
        return f"the usages must include: {', '.join(sorted(missing))}"
    if extra := set(usages) - needed - _HARMLESS_USAGES:
        return f"this signer does not grant the usages: {', '.join(sorted(extra))}"
    return ""


def _objection_to_node(signer: str, applicant: Applicant) -> str:
    if applicant.organizations != (_NODES,):
        return f"the subject must have one organization, {_NODES}"
    # Of several, programs disagree on which one counts.
    if len(applicant.common_names) != 1 or not applicant.common_names[0].startswith(_NODE_PREFIX):
        return f"the subject must have one common name, which starts with {_NODE_PREFIX}"
    if applicant.has_email_or_uri:
        return "a node's certificate cannot name an email address or a URI"
    if signer == KUBELET_CLIENT and applicant.has_host:
        return "a node's client certificate cannot name a host"
    if signer == KUBELET_SERVING and not applicant.has_host:
        return "a node's serving certificate needs a DNS name or an IP address"
    return ""
