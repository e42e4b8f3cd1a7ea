"""The writers of `pilotage drill`, inside its temporary pod.

Each step ends with a line of JSON on stdout, and the next begins with a line on stdin. When stdin
closes, for whatever reason, what the ledger made is dropped.
"""

import contextlib
import json
import sys
import time
from collections.abc import Iterator

from pilotage.api.schema import Json
from pilotage.client.ledger import Ledger

CALM_SECONDS = 2
RESUME_SECONDS = 30
SLOT_SECONDS = 0.02


def steps(ledger: Ledger) -> Iterator[Json]:
    """Write through a drill, and yield before the fault, before it is healed, and with the results."""
    ledger.start()
    began = time.monotonic()
    time.sleep(CALM_SECONDS)
    yield {}  # The fault comes now.

    resumed = False
    with contextlib.suppress(TimeoutError):
        ledger.wait_for_writes(RESUME_SECONDS)
        time.sleep(CALM_SECONDS)
        ledger.wait_for_writes(RESUME_SECONDS)
        resumed = True
    ended = time.monotonic()
    ledger.stop()
    yield {}  # The fault is healed now.

    start, end = ledger.silence()
    yield {
        "resumed": resumed,
        "acknowledged": len(ledger.acknowledged),
        "lost": len(ledger.lost()),
        "errors": ledger.errors.total(),
        "failedYetCommitted": len(ledger.failed_yet_committed()),
        "gapSeconds": round(end - start, 3),
        "gapStart": round(start - began, 3),
        "slotSeconds": SLOT_SECONDS,
        "writes": _per_slot([when for _, when in ledger.acknowledged], began, ended),
    }


def _per_slot(moments: list[float], began: float, ended: float) -> list[int]:
    """Count the acknowledgements in each slot of time, for the drill's chart."""
    counts = [0] * int((ended - began) / SLOT_SECONDS)
    for when in moments:
        if when >= began and (slot := int((when - began) / SLOT_SECONDS)) < len(counts):
            counts[slot] += 1
    return counts


def serve(ledger: Ledger) -> None:
    """Run `steps` over stdin and stdout, and drop the scratch data at the end."""
    failures: tuple[type[Exception], ...] = (TimeoutError, *ledger.failures)
    try:
        for answer in steps(ledger):
            print(json.dumps(answer), flush=True)
            if not sys.stdin.readline():
                break
    except failures as error:
        print(json.dumps({"error": str(error)}), flush=True)
    finally:
        ledger.stop()
        try:
            ledger.drop()
        except failures:
            sys.exit(f"The scratch data {ledger.name} could not be dropped.")
