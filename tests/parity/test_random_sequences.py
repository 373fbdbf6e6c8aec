"""The same seeded operations on two clusters, one under each manager, must settle alike."""

import os
import random

import pytest

from tests.support.cluster import start_cluster
from tests.support.sequences import FAMILIES
from tests.support.twins import Twins

SEEDS = range(int(os.environ.get("PARITY_SEEDS", "2")))
STEPS = int(os.environ.get("PARITY_STEPS", "50"))


@pytest.fixture(scope="module")
def clusters():
    with start_cluster(manager="stock") as stock, start_cluster(manager="trimtab") as trimtab:
        yield stock, trimtab


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_both_managers_settle_alike(clusters, family, seed):
    twins = Twins(*clusters, family)
    chance = random.Random(seed)
    for _ in range(STEPS):
        twins.perform(family.choose(chance, twins.settle()))
    twins.settle()
    twins.delete_namespace()
