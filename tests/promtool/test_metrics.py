"""Prometheus's own checker reads /metrics. `make promtool` runs this; .ci/run installs the tool."""

import subprocess

from tests.support.secure_port import SecurePort


def test_promtool_accepts_the_metrics(bare):
    port = SecurePort(bare)
    bare.start_trimtab("--leader-elect", *port.flags)
    metrics = port.get("/metrics", port.token_for("/metrics")).text
    assert "workqueue_depth" in metrics
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True
    )
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
