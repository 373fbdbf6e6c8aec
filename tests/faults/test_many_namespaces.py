"""Namespaces that go together share lists. None may go on the word of a list that hides content."""

from tests.support.objects import HOLD, config_map, named
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CONFIG_MAP, NAMESPACE, SECRET, SERVICE


def test_a_shared_list_that_is_incomplete_or_fails_proves_nothing(bare, proxy):
    spaces = [bare.api.new_namespace(wait_for_account=False) for _ in range(8)]
    *held, crowded = sorted(spaces, key=lambda space: space.namespace, reverse=True)[:4]
    # More than one shared list takes, and in a namespace that is listed before the others.
    for number in range(101):
        config_map(crowded, f"filler-{number}")
    config_map(held[0], "beyond-the-first-page", finalizers=[HOLD])
    held[1].create(SECRET, named("unlistable-across-the-cluster", finalizers=[HOLD]))
    external = {"spec": {"type": "ExternalName", "externalName": "example.com"}}
    held[2].create(SERVICE, named("rare", finalizers=[HOLD]) | external)
    for space in spaces:
        if space is not crowded:
            bare.api.delete(NAMESPACE, space.namespace)
    proxy.inject(lambda call: call.resource == "secrets" and call.query.get("limit") == "100", 403)
    mark = bare.audit.mark()
    bare.start_trimtab(controllers=["namespace"], server=proxy.url)

    def remaining():
        return {space.namespace for space in spaces} & set(bare.api.names(NAMESPACE))

    expected = {space.namespace for space in (*held, crowded)}
    becomes(remaining, expected)
    eventually(
        lambda: all(bare.api.get(NAMESPACE, s.namespace)["status"].get("conditions") for s in held)
    )
    stays(remaining, expected)
    assert bare.audit.requests(mark, verb="list", resource="cronjobs", namespace="")
    assert len(crowded.list(CONFIG_MAP)) == 101
