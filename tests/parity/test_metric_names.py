"""Dashboards made for stock find the same series."""

from tests.support.cluster import start_cluster
from tests.support.secure_port import SecurePort
from tests.support.waiting import becomes

SHARED = ("workqueue_", "rest_client_request", "leader_election_master_status")


def series(port, token):
    return {
        (sample.name, sample.labels.get("name"), frozenset(sample.labels) - {"controller"})
        for sample in port.samples(token)
        if sample.name.startswith(SHARED)
    }


def test_our_series_are_among_stocks():
    with start_cluster(nodes=0) as cluster:
        ours, stocks = SecurePort(cluster), SecurePort(cluster)
        token = ours.token_for("/metrics")
        trimtab = cluster.start_trimtab("--leader-elect", *ours.flags)
        expected = series(ours, token)
        assert len(expected) > 100
        trimtab.process.terminate()
        checks = [
            f"--{x}-kubeconfig={cluster.plane.kubeconfig}"
            for x in ("authentication", "authorization")
        ]
        cluster.start_stock(
            *stocks.flags, *checks, "--bind-address=127.0.0.1", "--authentication-skip-lookup"
        )
        becomes(lambda: expected - series(stocks, token), set())
