import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.model.kinds import CONFIG_MAP
from trimtab.model.objects import LAST_APPLIED, Key, Metadata, Object, Whole
from trimtab.model.selectors import Requirement, Selector
from trimtab.model.view import BY_LABEL, BY_OWNER, BY_SELECTOR, Source, select, selecting
from trimtab.runtime.cache.indexer import Indexer

words = st.sampled_from("abc")
labels = st.dictionaries(words, words)
requirements = st.builds(
    Requirement,
    words,
    st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist"]),
    st.lists(words, min_size=1).map(tuple),
)
selectors = st.builds(Selector, labels, st.lists(requirements, max_size=2).map(tuple))
changes = st.lists(st.tuples(words, words, st.none() | labels), max_size=30)


class Selects(Object, frozen=True):
    selector: Selector | None = None


def obj(name, version=1, uid="uid", namespace="ns", **fields):
    return Object(Metadata(name, namespace, uid, str(version), **fields))


def new_store(*indexes):
    store = Indexer(Source(CONFIG_MAP, Object))
    for index in indexes:
        store.add_index(index)
    return store


def history(steps):
    """A server's events for these changes, and its objects after each of them."""
    events, states, state = [], [{}], {}
    for namespace, name, new_labels in steps:
        key, version = Key(namespace, name), len(events) + 1
        old = state.get(key)
        if old is None and new_labels is None:
            continue
        new = obj(
            name, version, old.uid if old else str(version), namespace, labels=new_labels or {}
        )
        state = {k: v for k, v in state.items() if k != key}
        if new_labels is not None:
            state[key] = new
        events.append((new, new_labels is None))
        states.append(state)
    return events, states


def mirror(store):
    """What a listener can know, by UID."""
    known = {}

    def listen(old, new):
        assert not (old and new) or old.uid == new.uid
        if new:
            known[new.uid] = new
        else:
            known.pop(old.uid, None)

    store.listen(listen)
    return known


@given(changes, selectors, words)
def test_a_selection_by_index_equals_a_scan(steps, selector, namespace):
    store = new_store(BY_LABEL)
    events, states = history(steps)
    for event in events:
        store.apply(*event)
    expected = [
        key
        for key, found in states[-1].items()
        if key.namespace == namespace and selector.matches(found.metadata.labels)
    ]
    assert sorted(found.key for found in select(store, namespace, selector)) == sorted(expected)


@given(st.lists(st.none() | selectors, max_size=8), labels)
def test_the_selectors_that_match_are_found_by_index(candidates, wanted):
    store = new_store(BY_SELECTOR)
    store.replace([Selects(obj(str(n)).metadata, s) for n, s in enumerate(candidates)], 1, 0)
    expected = [str(n) for n, s in enumerate(candidates) if s is not None and s.matches(wanted)]
    assert sorted(found.key.name for found in selecting(store, "ns", wanted)) == expected


def test_a_selection_looks_only_at_the_rarest_label():
    looked_at = []

    class Counting(Selector, frozen=True):
        def matches(self, labels):
            looked_at.append(labels)
            return True

    store = new_store(BY_LABEL)
    store.replace([obj(str(n), labels={"all": "x", "n": str(n)}) for n in range(100)], 1, 0)
    select(store, "ns", Counting({"all": "x", "n": "7"}))
    assert looked_at == [{"all": "x", "n": "7"}]


@given(changes, st.data())
def test_events_in_any_order_around_a_list_give_the_servers_state(steps, data):
    events, states = history(steps)
    listed = data.draw(st.integers(0, len(events)))
    arrivals = data.draw(st.permutations(events))
    early = data.draw(st.integers(0, len(events)))
    store = new_store()
    known = mirror(store)
    for event in arrivals[:early]:
        if event[0].version <= listed:
            store.apply_if_newer(*event)
    store.replace(states[listed].values(), listed, 0)
    for event in arrivals:
        store.apply_if_newer(*event)
    assert {found.key: found for found in store} == states[-1]
    assert known == {found.uid: found for found in store}
    assert all(store.has_seen(event.key, event.version) for event, _ in events)


def test_a_list_reports_deletions_and_namesakes_after_the_swap():
    store = new_store()
    store.replace([obj("same"), obj("gone"), obj("reborn"), obj("malformed")], 1, 0)
    heard = []
    store.listen(lambda *change: heard.append((*change, len(store))), replay=False)
    reborn = obj("reborn", 5, "other")
    store.replace([obj("same"), reborn], 5, 1, [obj("malformed", 4)])
    assert heard == [(obj("gone"), None, 3), (obj("reborn"), None, 3), (None, reborn, 3)]


def test_an_undeclared_index_is_an_error():
    with pytest.raises(LookupError, match="no index 'owner'"):
        new_store().find(BY_OWNER, "uid")


def test_a_failing_listener_holds_up_no_other(caplog):
    store = new_store()
    store.listen(lambda old, new: 1 / 0)
    known = mirror(store)
    store.replace([obj("a", uid="1"), obj("b", uid="2")], 1, 0)
    assert sorted(known) == ["1", "2"]
    assert "configmaps ns/b" in caplog.text


async def test_waiting_for_a_write_that_was_deleted_again():
    store, key = new_store(), Key("ns", "a")
    waiting = asyncio.create_task(store.wait_until(key, lambda: store.has_seen(key, 5)))
    store.apply(obj("a", 4), deleted=False)
    await asyncio.sleep(0)
    assert not waiting.done()
    store.apply(obj("a", 6), deleted=True)
    async with asyncio.timeout(5):
        await waiting


def test_what_is_cached_and_what_is_sent_back():
    metadata = {"name": "a", "annotations": {LAST_APPLIED: "secret"}, "future": 1}
    body = {"metadata": metadata, "unknown": [1]}
    sent = body | {"metadata": metadata | {"managedFields": [{"manager": "m"}]}}
    assert "secret" not in repr(Object.from_json(sent))
    whole = Whole.from_json(sent)
    whole.body()["unknown"].clear()
    assert whole.body() == body
    with pytest.raises(AttributeError):
        whole.metadata.name = "b"


def test_a_listener_can_pass_over_the_first_list_and_no_other():
    store, heard = Indexer(Source(CONFIG_MAP, Object)), []
    first, second = obj("a"), obj("b")
    store.listen_after_first_list(lambda old, new: heard.append((old, new)))
    store.replace([first], 1, 0)
    store.listen_after_first_list(lambda old, new: heard.append((old, new)))
    assert heard == []
    store.replace([second], 2, 0)
    assert heard == 2 * [(first, None)] + 2 * [(None, second)]


def test_a_list_reports_deletions_first_and_then_the_latest_changes():
    store, heard = new_store(), []
    store.replace([obj("gone")], 1, 0)
    store.listen(lambda old, new: heard.append((new or old).metadata.name), replay=False)
    store.replace([obj("a", 9), obj("b", 30), obj("c", 10)], 30, 1)
    assert heard == ["gone", "b", "c", "a"]


async def test_prepared_pages_show_only_with_the_list_and_only_if_they_are_in_it():
    store, heard = new_store(), []
    store.listen(lambda old, new: heard.append((old, new)))
    kept, edited, later = obj("kept"), obj("edited", 2, labels={"a": "b"}), obj("later")
    store.prepare([kept, obj("edited", labels={"a": "old"}), obj("of-a-failed-list")])
    store.add_index(BY_LABEL)
    assert (list(store), store.find(BY_LABEL, "ns"), heard) == ([], [], [])
    await store.introduce([kept, edited, later])
    store.replace([kept, edited, later], 2, 0)
    assert heard == [(None, edited), (None, kept), (None, later)]
    assert store.count(BY_LABEL, "ns") == len(store) == 3
    assert [store.find(BY_LABEL, ("ns", "a", value)) for value in ("old", "b")] == [[], [edited]]
    store.prepare([obj("of-a-later-list")])
    store.replace([kept, edited], 3, 1)
    assert heard[3:] == [(later, None)]


async def _part_way(store, objects, heard):
    """Returns the introduction, once some of the objects have been reported."""
    introducing = asyncio.create_task(store.introduce(objects))
    while not heard:
        await asyncio.sleep(0)
    assert len(heard) < len(objects) == len(store)
    assert not store.synced.is_set()
    return introducing


async def test_a_long_first_list_is_reported_with_pauses_and_to_each_listener_once():
    objects = [obj(str(number), number) for number in range(9000, 0, -1)]
    store, heard, late, stopped = new_store(), [], [], []
    store.listen(lambda old, new: heard.append(new))
    stop = store.listen(lambda old, new: stopped.append(new))
    introducing = await _part_way(store, objects, heard)
    stop()
    so_far = len(stopped)
    store.listen(lambda old, new: late.append(new))
    await introducing
    store.replace(objects, 9000, 0)
    assert heard == late == objects
    assert len(stopped) == so_far
    assert store.synced.is_set()


async def test_a_first_list_that_was_cut_short_is_reported_before_the_next():
    objects = [obj(str(number), number) for number in range(9000, 0, -1)]
    store, heard = new_store(), []
    store.listen(lambda old, new: heard.append((old, new)))
    (await _part_way(store, objects, heard)).cancel()
    await store.introduce(objects[:-1])
    store.replace(objects[:-1], 9001, 0)
    assert heard == [*((None, each) for each in objects), (objects[-1], None)]
