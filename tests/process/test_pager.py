"""Lists in pages, which the server prepares ahead of their reader."""

import asyncio
import contextlib
from contextlib import aclosing

import pytest

from tests.support.objects import named
from trimtab.model.kinds import CONFIG_MAP, PEERING
from trimtab.model.objects import Object
from trimtab.model.view import Source
from trimtab.runtime.client.credentials import Credentials
from trimtab.runtime.client.kubeconfig import find_kubeconfig
from trimtab.runtime.client.live import LiveReader
from trimtab.runtime.client.rest import Client, RateLimit
from trimtab.runtime.client.session import Session

NAMES = [f"paged-{number}" for number in range(9)]


@pytest.fixture
def answered():
    return asyncio.Queue()


@pytest.fixture
async def live(bare, answered):
    async def note(request, send):
        response = await send(request)
        answered.put_nowait(request.url)
        return response

    credentials = await Credentials.load(find_kubeconfig(str(bare.plane.kubeconfig)))
    async with aclosing(Session(credentials, note)) as session:
        yield LiveReader(Client(session, credentials.server, RateLimit()))


def names(page):
    return [obj.metadata.name for obj in page.objects]


def fill(space):
    for name in NAMES:
        space.create(CONFIG_MAP, named(name))
    return Source(CONFIG_MAP, Object, space.namespace)


async def test_pages_are_asked_for_ahead_but_not_without_end(space, live, answered):
    async with contextlib.aclosing(live.pages(fill(space), size=1)) as pages:
        found = names(await anext(pages))
        space.delete(CONFIG_MAP, NAMES[-1])
        async with asyncio.timeout(30):
            for _ in range(3):
                await answered.get()
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.5):
                await answered.get()
        found += [name async for page in pages for name in names(page)]
    assert found == NAMES
    assert answered.qsize() == len(NAMES) - 3


async def test_a_reader_that_leaves_early_leaves_no_task_behind(space, live, answered):
    before = asyncio.all_tasks()
    async with asyncio.timeout(30):
        async with contextlib.aclosing(live.pages(fill(space), size=1)) as pages:
            await anext(pages)
            # Once three pages are in, the fourth waits for room.
            while answered.qsize() < 3 or not asyncio.all_tasks() - before:
                await asyncio.sleep(0.01)
        while asyncio.all_tasks() - before:
            await asyncio.sleep(0.01)
    assert answered.qsize() == 3


async def test_a_custom_kind_whose_token_follows_its_items(bare, space, live):
    mine = [f"{space.namespace}-{name}" for name in NAMES]
    for name in mine:
        body = named(name)
        body["metadata"]["labels"] = {"paged": space.namespace}
        bare.api.create(PEERING, body)

    class Full(Object, frozen=True):
        """A list of metadata alone would have its token first."""

        kind: str

    try:
        source = Source(PEERING, Full, label_selector=f"paged={space.namespace}")
        assert [name async for page in live.pages(source, size=2) for name in names(page)] == mine
    finally:
        for name in mine:
            bare.api.delete(PEERING, name)
