"""The long run: python -m tests.sim --schedules N [--first SEED]"""

import argparse
import contextlib
import sys
import time
from collections import Counter

from tests.sim import schedule
from tests.sim.invariants import Violation

ENDINGS = ("healed", "waiting for a person", "erased", "forked")
SHOWN = (*ENDINGS, "elections", "rewinds", "clones", "acknowledged writes", "decisions")


def trace(seed):
    lines = []
    with contextlib.suppress(Violation):
        schedule.run(seed, trace=lines)
    return lines


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.sim", description="Simulate MySQL elections.")
    parser.add_argument("--schedules", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--keep-going", action="store_true", help="list the seeds that fail, with no trace")
    args = parser.parse_args()
    counts, failures = Counter(), 0
    for done, seed in enumerate(range(args.first, args.first + args.schedules), 1):
        try:
            counts += schedule.run(seed)
        except Violation as violation:
            failures += 1
            print(*([] if args.keep_going else trace(seed)), f"Seed {seed} failed: {violation}", sep="\n")
            if not args.keep_going:
                return 1
        except Exception as error:
            error.add_note(f"In seed {seed}")
            raise
        if done % 1000 == 0 or done == args.schedules:
            shown = ", ".join(f"{counts[name]} {name}" for name in SHOWN)
            cpu_ms = time.process_time() * 1000 / done
            print(f"{done} schedules, {failures} failed, {cpu_ms:.1f} ms of CPU each: {shown}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
