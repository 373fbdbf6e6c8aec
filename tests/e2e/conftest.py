import pytest

from tests.e2e.node import POD_LOGS


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Nothing of the node outlasts the run, so a failure takes along what explains it."""
    report = yield
    if report.failed and (cluster := item.funcargs.get("cluster")):
        for log in [*(child.log for child in cluster.processes.children), *POD_LOGS.rglob("*.log")]:
            lines = log.read_text(errors="replace").splitlines()
            report.sections.append((f"end of {log}", "\n".join(line[:300] for line in lines[-15:])))
        for kind in ("nodes", "pods", "jobs", "events"):
            report.sections.append((kind, cluster.kubectl("get", kind, "--all-namespaces")))
    return report
