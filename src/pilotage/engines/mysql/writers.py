"""The writers of `pilotage drill`, inside its temporary pod.

Each step ends with a line of JSON on stdout, and the next begins with a line on stdin. When stdin
closes, for whatever reason, the scratch database is dropped.
"""

import contextlib
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from pilotage.api.schema import Json
from pilotage.engines.mysql.ledger import FAILURES, Ledger
from pilotage.engines.mysql.login import Login

# Up to 800 writes a second: enough to time a gap to a few milliseconds, and little load.
PAUSE = 0.005
CALM_SECONDS = 2
RESUME_SECONDS = 30
SLOT_SECONDS = 0.02


def steps(ledger: Ledger) -> Iterator[Json]:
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
        "gapSeconds": round(end - start, 3),
        "gapStart": round(start - began, 3),
        "slotSeconds": SLOT_SECONDS,
        "writes": _per_slot([when for _, when in ledger.acknowledged], began, ended),
    }


def _per_slot(moments: list[float], began: float, ended: float) -> list[int]:
    counts = [0] * int((ended - began) / SLOT_SECONDS)
    for when in moments:
        if when >= began and (slot := int((when - began) / SLOT_SECONDS)) < len(counts):
            counts[slot] += 1
    return counts


def main(credentials: str) -> None:
    ledger = Ledger(Login.from_folder(Path(credentials)), pause=PAUSE)
    try:
        for answer in steps(ledger):
            print(json.dumps(answer), flush=True)
            if not sys.stdin.readline():
                break
    except FAILURES as error:
        print(json.dumps({"error": str(error)}), flush=True)
    finally:
        ledger.stop()
        try:
            ledger.drop()
        except FAILURES:
            sys.exit(f"The scratch database {ledger.database} could not be dropped.")


if __name__ == "__main__":
    main(sys.argv[1])
