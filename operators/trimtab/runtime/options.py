"""Every setting, once: each field is a flag of `trimtab run` and a TRIMTAB_* variable."""

import dataclasses
import difflib
import ipaddress
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from trimtab.model.errors import UserError
from trimtab.model.objects import Key
from trimtab.model.times import parse_duration
from trimtab.runtime import catalog
from trimtab.runtime.logs import log

V = TypeVar("V")


def boolean(text: str) -> bool:
    if text.strip().lower() in ("1", "t", "true"):
        return True
    if text.strip().lower() in ("0", "f", "false"):
        return False
    raise ValueError("expected true or false")


def _integer(least: int = 1, most: int | None = None) -> Callable[[str], int]:
    def number(text: str) -> int:
        if text.strip().isdecimal() and least <= int(text) <= (most or math.inf):
            return int(text)
        limits = f"from {least} to {most}" if most else f"of at least {least}"
        raise ValueError(f"expected a whole number {limits}")

    return number


def rate(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = 0
    if value == 0 or math.isnan(value):
        raise ValueError("expected requests per second, or -1 for no limit")
    return value if value > 0 else math.inf


def duration(text: str) -> float:
    return parse_duration(text)


def period(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise ValueError("expected a duration above zero")
    return seconds


def names(text: str) -> tuple[str, ...]:
    return tuple(term.strip() for term in text.split(",") if term.strip())


def disabled_controllers(text: str) -> tuple[str, ...]:
    # The minus is allowed so that the terms from stock's own flag can be pasted.
    return tuple(catalog.canonical(term.removeprefix("-")) for term in names(text))


def object_name(text: str) -> str:
    label = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
    if text and not (len(text) <= 253 and re.fullmatch(rf"{label}(\.{label})*", text)):
        raise ValueError("expected a name of lower-case letters, digits, '-' and '.'")
    return text


def namespace(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
        raise ValueError("expected the name of a namespace")
    return text


def optional_namespace(text: str) -> str:
    return text and namespace(text)


def accounts(text: str) -> tuple[Key, ...]:
    pairs = [term.partition("/")[::2] for term in names(text)]
    if not all(name for _, name in pairs):
        raise ValueError("expected NAMESPACE/NAME, with commas between several")
    return tuple(Key(namespace(space), object_name(name)) for space, name in pairs)


def resources(text: str) -> tuple[str, ...] | None:
    """None for any."""
    if text.strip() == "*":
        return None
    try:
        return tuple(map(object_name, names(text)))
    except ValueError:
        raise ValueError("expected * alone, or names such as configmaps,jobs.batch") from None


def address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text.strip()))
    except ValueError:
        raise ValueError("expected an IP address, such as 127.0.0.1, 0.0.0.0 or ::") from None


def _one_of(*choices: str) -> Callable[[str], str]:
    def choice(text: str) -> str:
        if text not in choices:
            raise ValueError(f"expected {' or '.join(choices)}")
        return text

    return choice


def text(value: str) -> str:
    return value


@dataclass(frozen=True)
class Flag:
    default: str
    parse: Callable[[str], Any]
    help: str


def _flag(default: str, parse: Callable[[str], V], help_: str) -> V:
    field: V = dataclasses.field(
        default=parse(default), metadata={"flag": Flag(default, parse, help_)}
    )
    return field


def _workers(default: int, what: str) -> int:
    return _flag(str(default), _integer(), f"How many {what} are reconciled at once.")


def _protection(help_: str) -> bool:
    return _flag("true", boolean, f"{help_} False does as stock does.")


def _batch_period(what: str) -> float:
    return _flag("0s", duration, f"How long to gather {what} before one write.")


@dataclass(frozen=True)
class Options:
    controllers: tuple[str, ...] = _flag(
        "trimtab",
        names,
        "What to run: names, '*' for every built-in controller, '-name' to leave one out, "
        "'trimtab' for the controllers of Trimtab's own kinds.",
    )
    stock_controllers_disabled: tuple[str, ...] = _flag(
        "", disabled_controllers, "The controllers that are turned off in kube-controller-manager."
    )
    kubeconfig: str = _flag(
        "", text, "The kubeconfig. Otherwise $KUBECONFIG, the pod's account, then ~/.kube/config."
    )
    context: str = _flag("", text, "The kubeconfig's context, if not the current one.")
    master: str = _flag("", text, "The API server's URL, in place of the kubeconfig's.")
    kube_api_qps: float = _flag("500", rate, "Requests per second; -1 lifts the limit.")
    kube_api_burst: int = _flag("750", _integer(), "Requests allowed at once above that rate.")
    min_resync_period: float = _flag(
        "12h", period, "How often every cached object is reconciled without a change."
    )
    v: int = _flag("0", _integer(0), "Verbosity: 2 logs every write, 4 adds Kopf's debug lines.")

    dry_run: bool = _flag("false", boolean, "Write nothing, and log what would be written.")
    dry_run_delay: float = _flag(
        "10s", duration, "How long a dry run must go on wanting a write before it logs it."
    )

    logging_format: str = _flag("text", _one_of("text", "json"), "The logs' format: text or json.")

    leader_elect: bool = _flag("true", boolean, "Write only while holding the Lease.")
    leader_elect_lease_duration: float = _flag(
        "15s", period, "How long a standby waits after the last renewal that it saw."
    )
    leader_elect_renew_deadline: float = _flag(
        "10s", period, "How long a leader writes on after its last renewal."
    )
    leader_elect_retry_period: float = _flag("2s", period, "The time between renewals.")
    leader_elect_resource_lock: str = _flag("leases", _one_of("leases"), "The kind of the lock.")
    leader_elect_resource_name: str = _flag(
        "",
        object_name,
        "The installation's name, for its Lease and its peering object. Otherwise trimtab, "
        "or kube-controller-manager with --controllers=*.",
    )
    leader_elect_resource_namespace: str = _flag("kube-system", namespace, "The Lease's namespace.")

    use_service_account_credentials: bool = _flag(
        "false", boolean, "Give each controller's requests a ServiceAccount of its own."
    )
    service_account_namespace: str = _flag("kube-system", namespace, "Where those accounts are.")

    secure_port: int = _flag("10257", _integer(0, 65535), "For health and metrics; 0 for none.")
    bind_address: str = _flag("127.0.0.1", address, "The address on which that port listens.")
    tls_cert_file: str = _flag("", text, "That port's certificate. Otherwise a throw-away one.")
    tls_private_key_file: str = _flag("", text, "The key of that certificate.")
    profiling: bool = _flag("false", boolean, "Serve a CPU profile, and dumps of queues and tasks.")

    concurrent_replicaset_syncs: int = _workers(5, "ReplicaSets")
    concurrent_rc_syncs: int = _workers(5, "ReplicationControllers")
    concurrent_deployment_syncs: int = _workers(5, "Deployments")
    concurrent_statefulset_syncs: int = _workers(5, "StatefulSets")
    concurrent_daemonset_syncs: int = _workers(2, "DaemonSets")
    concurrent_job_syncs: int = _workers(5, "Jobs")
    concurrent_cron_job_syncs: int = _workers(5, "CronJobs")
    concurrent_ttl_after_finished_syncs: int = _workers(5, "finished Jobs")

    slow_down_on_rejection: bool = _protection("Replace pods that nodes keep rejecting slowly.")
    retry_on_quota_change: bool = _protection("Retry a refused create when a quota changes.")
    spread_on_scale_down: bool = _protection("Scale down by the template's spread constraints.")
    accept_altered_templates: bool = _protection("Keep a ReplicaSet that a webhook has changed.")

    concurrent_endpoint_syncs: int = _workers(5, "Services' Endpoints")
    endpoint_updates_batch_period: float = _batch_period("pod changes for an Endpoints object")
    concurrent_service_endpoint_syncs: int = _workers(5, "Services' EndpointSlices")
    endpointslice_updates_batch_period: float = _batch_period("pod changes for EndpointSlices")
    max_endpoints_per_slice: int = _flag(
        "100", _integer(1, 1000), "The most endpoints in one EndpointSlice."
    )
    mirroring_concurrent_service_endpoint_syncs: int = _workers(5, "mirrored Endpoints")
    mirroring_endpointslice_updates_batch_period: float = _batch_period("changes to mirror")
    mirroring_max_endpoints_per_subset: int = _flag(
        "1000", _integer(1, 1000), "The most addresses mirrored from one subset."
    )

    concurrent_gc_syncs: int = _workers(20, "owners and dependents")
    concurrent_namespace_syncs: int = _workers(10, "terminating namespaces")
    namespace_settle: float = _flag(
        "5s", duration, "The least time between a namespace's deletion and its final check."
    )
    namespace_sync_period: float = _flag(
        "5m", period, "How often a blocked namespace is checked without a change."
    )
    root_ca_file: str = _flag(
        "", text, "The certificates to publish in kube-root-ca.crt. Otherwise the client's own."
    )

    own_namespace: str = _flag(
        "",
        optional_namespace,
        "Trimtab's namespace, which no NamespacePolicy deletes. Otherwise that of its pod.",
    )
    cleanup_accounts: tuple[Key, ...] = _flag(
        "",
        accounts,
        "The ServiceAccounts, as NAMESPACE/NAME, under which a FinalizerPolicy may run Jobs.",
    )
    finalizer_resources: tuple[str, ...] | None = _flag(
        "*",
        resources,
        "What a FinalizerPolicy may name, each as PLURAL or PLURAL.GROUP. '*' is whatever "
        "Trimtab has rights on, those given for other controllers included.",
    )

    def __post_init__(self) -> None:
        timings = self.leader_elect_renew_deadline, self.leader_elect_lease_duration
        if not self.leader_elect_retry_period < timings[0] < timings[1]:
            raise UserError(
                "the election's timings are out of order: make --leader-elect-retry-period shorter "
                "than --leader-elect-renew-deadline, and that than --leader-elect-lease-duration"
            )


FLAGS: dict[str, Flag] = {f.name: f.metadata["flag"] for f in dataclasses.fields(Options)}


def flag_name(field: str) -> str:
    return "--" + field.replace("_", "-")


def variable_name(field: str) -> str:
    return "TRIMTAB_" + field.upper()


def read_options(environment: Mapping[str, str], flags: Mapping[str, str] | None = None) -> Options:
    """Flags, given by field name, win over variables. An empty variable counts as unset."""
    given = {
        field: (variable_name(field), environment[variable_name(field)])
        for field in FLAGS
        if environment.get(variable_name(field))
    }
    given |= {field: (flag_name(field), value) for field, value in (flags or {}).items()}
    values = {}
    for field, (origin, value) in given.items():
        try:
            values[field] = FLAGS[field].parse(value)
        except ValueError as error:
            raise UserError(f"invalid value {value!r} for {origin}: {error}") from None
    _warn_of_misspelt_variables(environment)
    return Options(**values)


def _warn_of_misspelt_variables(environment: Mapping[str, str]) -> None:
    # Not an error: a Service named "trimtab" gives its pods TRIMTAB_PORT and the like.
    known = [variable_name(field) for field in FLAGS]
    for name in environment:
        if name.startswith("TRIMTAB_") and name not in known:
            for close in difflib.get_close_matches(name, known, n=1, cutoff=0.88):
                log.warning("ignoring the unknown variable %s: did you mean %s?", name, close)
