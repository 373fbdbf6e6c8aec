"""The one canonical way to group addresses and ports into the subsets of an Endpoints object."""

from collections.abc import Iterable

from trimtab.model.endpoints import Address, Port, Subset

_Identity = tuple[str, str]


def regroup(subsets: Iterable[Subset]) -> list[Subset]:
    """Each port once, with all its addresses. Ports with the same addresses share a subset.

    Equal meanings give equal results. An address that is listed as both is not ready.
    """
    addresses: dict[_Identity, Address] = {}
    readiness: dict[Port | None, dict[_Identity, bool]] = {}
    for subset in subsets:
        for ready, listed in ((True, subset.addresses), (False, subset.not_ready_addresses)):
            for address in listed:
                who = identity(address)
                addresses.setdefault(who, address)
                for port in subset.ports or (None,):
                    serving = readiness.setdefault(port, {})
                    serving[who] = ready and serving.get(who, True)

    shared: dict[tuple[tuple[_Identity, bool], ...], list[Port]] = {}
    for port, serving in readiness.items():
        shared.setdefault(tuple(sorted(serving.items())), []).extend([port] if port else [])
    return [
        Subset(
            tuple(addresses[who] for who, ready in members if ready),
            tuple(addresses[who] for who, ready in members if not ready),
            in_order(ports),
        )
        for members, ports in sorted(shared.items(), key=lambda group: group[0])
    ]


def identity(address: Address) -> _Identity:
    return address.ip, address.target_ref.uid if address.target_ref else ""


def in_order(ports: Iterable[Port]) -> tuple[Port, ...]:
    return tuple(sorted(ports, key=lambda p: (p.name, p.port, p.protocol, p.app_protocol or "")))
