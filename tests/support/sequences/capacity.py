"""A disruption budget and a quota over the same few pods, which no node takes."""

from functools import partial

from tests.support import capacity
from tests.support.api import name_of
from tests.support.capacity import budget, container, counts, idle_pod, quota, set_ready
from tests.support.objects import condition, is_ready
from trimtab.model.kinds import DISRUPTION_BUDGET, POD, RESOURCE_QUOTA

KINDS = [POD, DISRUPTION_BUDGET, RESOURCE_QUOTA]
NEEDS = ["disruption", "resourcequota"]
HARD = {"pods": "99", "count/pods": "99", "cpu": "99"}
TIMED = {"activeDeadlineSeconds": 9000}
SCOPES = [[], ["Terminating"], ["NotBestEffort"]]
_TOO_LARGE = idle_pod("probe", container(cpu="100"), **TIMED)


def picture(api):
    def of_pod(found):
        return {
            "ready": is_ready(found),
            "finished": found["status"]["phase"] == "Succeeded",
            "timed": "activeDeadlineSeconds" in found["spec"],
        }

    def of_budget(found):
        status = found["status"]
        return {
            "counts": counts(status),
            "observed": status.get("observedGeneration") == found["metadata"]["generation"],
            "evicting": status.get("disruptedPods"),
            "reason": condition(found, "DisruptionAllowed").get("reason"),
        }

    return {
        "pods": {name_of(found): of_pod(found) for found in api.list(POD)},
        "budgets": [of_budget(found) for found in api.list(DISRUPTION_BUDGET)],
        "quotas": [found["spec"] | found["status"] for found in api.list(RESOURCE_QUOTA)],
        "enforced": api.is_refused(POD, _TOO_LARGE),
    }


def is_settled(seen):
    """Stock never makes up for a pod that admission, or its own cache, had not seen in time.
    So the next operation waits for a sign from both: the refusal, and the budget's counts.
    """
    pods = seen["pods"].values()
    for found in seen["budgets"]:
        expected, _, healthy, _ = found["counts"]
        is_current = (expected, healthy) == (len(pods), sum(pod["ready"] for pod in pods))
        if not (is_current and found["observed"]) or found["evicting"]:
            return False
    for found in seen["quotas"]:
        within = [pod for pod in pods if pod["timed"] or found.get("scopes") != ["Terminating"]]
        numbers = [str(len(within)), str(sum(not pod["finished"] for pod in within))]
        if [found.get("used", {}).get(name) for name in ("count/pods", "pods")] != numbers:
            return False
    return seen["enforced"] == bool(seen["quotas"])


def choose(random, seen):
    if not seen["budgets"]:
        return partial(require, 1)
    if not seen["quotas"] and random.random() < 0.5:
        return partial(restrict, random.choice(SCOPES))
    name = random.choice("abcd")
    if (pod := seen["pods"].get(name)) is None:
        return partial(start, name, random.choice(["250m", "1", "1500m"]), random.random() < 0.5)
    options = [partial(remove, POD, name), partial(require, random.randint(0, 2))]
    if seen["quotas"]:
        options.append(partial(remove, RESOURCE_QUOTA, "all"))
    if not pod["finished"]:
        options += [partial(turn, name, not pod["ready"]), partial(finish, name)]
        options += [partial(evict, name)] * 2 * pod["ready"]
    return random.choice(options)


def require(least, api):
    if not api.ensure(DISRUPTION_BUDGET, budget("web", "web", minAvailable=least)):
        api.patch(DISRUPTION_BUDGET, "web", {"spec": {"minAvailable": least}})


def restrict(scopes, api):
    api.create(RESOURCE_QUOTA, quota("all", HARD, scopes=scopes))


def start(name, cpu, timed, api):
    spec = TIMED if timed else {}
    api.create(POD, idle_pod(name, container(cpu=cpu), labels={"app": "web"}, **spec))
    set_ready(api, name)


def turn(name, ready, api):
    set_ready(api, name, ready)


def finish(name, api):
    api.patch(POD, name, {"status": {"phase": "Succeeded"}}, "status")


def evict(name, api):
    capacity.evict(api, name)


def remove(kind, name, api):
    api.delete(kind, name)


STORY = [
    partial(require, 1),
    partial(start, "a", "250m", True),
    partial(restrict, []),
    partial(start, "b", "1", False),
    partial(evict, "a"),
    partial(finish, "b"),
    partial(remove, POD, "b"),
]
