"""Where the controllers of certificates and tokens differ from stock: see docs/differences.md."""

from tests.support.identity import (
    SERVER,
    Outside,
    decide,
    from_now,
    issued,
    node,
    outcome,
    request,
)
from tests.support.waiting import becomes, stays
from trimtab.model.kinds import CERTIFICATE_REQUEST
from trimtab.model.signers import KUBELET_CLIENT


def test_a_finished_request_goes_when_its_hour_is_up(api, manager):
    """Stock looks once an hour."""
    due = from_now(hours=-1, seconds=1)
    with Outside(api) as outside:
        old = [
            decide(api, outside.ask(request("CN=signed")), lastUpdateTime=due),
            decide(api, outside.ask(request("CN=denied")), "Denied", lastUpdateTime=due),
        ]
        kept = [
            decide(api, outside.ask(request("CN=a", "example.com/slow")), lastUpdateTime=due),
            outside.ask(request("CN=pending")),
            outside.approved(request("CN=failed", usages=SERVER)),
            outside.approved(request("CN=recent")),
        ]
        issued(api, kept[-1])

        def present():
            return [api.get(CERTIFICATE_REQUEST, each) is not None for each in old + kept]

        expected = [manager == "stock"] * len(old) + [True] * len(kept)
        becomes(present, expected)
        stays(present, expected, 2 if manager == "stock" else 0.3)


def test_a_node_cannot_ask_for_two_names(api, manager):
    """Stock takes the last one."""
    with Outside(api) as outside:
        asked = outside.approved(request(f"{node()},CN=admin", KUBELET_CLIENT))
        result = "issued" if manager == "stock" else "SignerValidationFailure"
        becomes(lambda: outcome(api, asked), ["ByTest", result])
