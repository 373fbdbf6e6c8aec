"""Single changes, one at a time, and how long the manager takes to answer each."""

import time

from tests.bench.settled import readiness
from tests.bench.trial import seconds_between
from trimtab.model.kinds import ENDPOINT_SLICE, POD

# Lets the writes that follow from one change end before the next.
_REST = 0.06


def replacement_delays(trial, names):
    """Milliseconds from each pod's deletion to the creation of its replacement."""
    delays = []
    for name in names:
        log = trial.log()
        trial.api.delete(POD, name, grace=0)
        [created] = log.wait_for(resource="pods", verb="create")
        [deleted] = log.wait_for(resource="pods", verb="delete")
        delays.append(1000 * seconds_between(deleted.completed, created.completed))
        time.sleep(_REST)
    return delays


def endpoint_delays(trial, names, rest=_REST):
    """Milliseconds from each change of a pod's readiness to the write of its slice, and the most
    slices that one change had written. Each pod turns unready, and then ready.
    """
    delays, most = [], 0
    for name in names:
        for ready in (False, True):
            log = trial.log()
            trial.api.patch(POD, name, readiness(ready), "status")
            written, *_ = log.wait_for(resource="endpointslices")
            [changed] = log.wait_for(resource="pods/status")
            delays.append(1000 * seconds_between(changed.completed, written.completed))
            time.sleep(rest)
            most = max(most, len(log.work(resource="endpointslices")))
            [endpoint] = [
                endpoint
                for endpoint in trial.api.get(ENDPOINT_SLICE, written.name)["endpoints"]
                if endpoint["targetRef"]["name"] == name
            ]
            assert endpoint["conditions"]["ready"] == ready
    return delays, most
