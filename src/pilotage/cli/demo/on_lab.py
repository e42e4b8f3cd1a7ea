"""`pilotage demo` with no context: start the lab, and run the tour inside it."""

import signal
import subprocess
import sys

from pilotage.cli.output import say
from pilotage.lab import control


def run(take_down: bool) -> int:
    """Run the demo on the lab, and return the tour's exit status."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        control.up()
        return _run_interruptible(control.command([sys.executable, "-m", "pilotage.cli.demo.tour"]))
    finally:
        if take_down:
            say("Taking the lab down")
            control.down()


def _run_interruptible(argv: list[str]) -> int:
    """Run a program, and let it clean up if this one is interrupted."""
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, start_new_session=True) as tour:
        try:
            return tour.wait()
        finally:
            tour.terminate()
            tour.wait()
