"""A hundred mixed faults under the ledger, with nobody touching the cluster in between."""

import contextlib
import os
import random
import time
from collections import Counter

import pytest

from tests.e2e.harness import faults
from tests.e2e.harness.mysql import Cluster

FAULTS = (
    faults.crash,
    faults.freeze,
    faults.freeze_pod,
    faults.cut,
    faults.node_crash,
    faults.delete_pod,
    faults.lose_volume,
)
FORGETFUL = (faults.node_crash, faults.lose_volume)


def plan(rng, shop):
    """Choose one fault or two, more often on the primary than not."""
    members, primary = shop.record.voters, shop.primary
    first = (rng.choice(FAULTS), primary if rng.random() < 0.6 else rng.choice(members))
    if rng.random() < 0.5:
        return [first]
    # A lost volume together with a second lapse of memory can rightly need a person.
    kinds = [
        fault
        for fault in FAULTS
        if not (faults.lose_volume in (fault, first[0]) and {fault, first[0]} <= set(FORGETFUL))
    ]
    elsewhere = [name for name in members if shop.node(name) != shop.node(first[1])]
    return [first, (rng.choice(kinds), rng.choice(elsewhere))]


@pytest.mark.long
@pytest.mark.parametrize(("size", "count"), [(3, 80), (5, 22)])
def test_soak(namespace, size, count):
    seed = int(os.environ.get("SOAK_SEED", size))
    rng, done, overlaps = random.Random(seed), Counter(), 0
    shop = Cluster(namespace).apply(replicas=size).wait_healthy()
    with shop.ledger(pause=0.02) as ledger:
        while done.total() < count:
            steps, began = plan(rng, shop), time.monotonic()
            with contextlib.ExitStack() as stack:
                for fault, name in steps:
                    stack.enter_context(fault(shop, name))
                    # Some faults end within the failover timeout, and some outlast it.
                    time.sleep(rng.choice((0, 0.1, 1, 4.5)))
            ledger.wait_for_writes(240)
            shop.wait_healthy()
            assert ledger.lost() == [], steps
            done.update(fault.__name__ for fault, _ in steps)
            if len(steps) > 1:
                overlaps += 1
            names = ", ".join(f"{fault.__name__} {name}" for fault, name in steps)
            took = time.monotonic() - began
            print(f"{done.total()}: {names}; gap {ledger.gap(began):.1f} s, healthy after {took:.0f} s")
    print(f"{size} members, seed {seed}: {dict(done)}, {overlaps} pairs overlapping")
    print(f"{shop.record.epoch} epochs, {len(ledger.acknowledged)} acknowledged writes, none lost")
