"""`pilotage demo`: start the lab, and run `pilotage.cli.tour` inside it."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from pilotage.cli.output import say

NEXT_STEPS = (
    ("lab run -- pilotage status shop", "members and conditions"),
    ("lab run -- pilotage connect shop --user app", "a MySQL shell"),
    ("lab run -- pilotage drill shop --fault cut", "cut the primary's node off"),
    ("lab run -- kubectl scale mysqlcluster shop --replicas 5", "two more members"),
    ("lab down", "remove it all"),
)


def demo(
    take_down: Annotated[bool, typer.Option("--exit", help="Take the lab down afterwards.")] = False,
) -> None:
    """From nothing: start the lab, create a MySQL cluster, and kill its primary (needs root)."""
    from pilotage.install import host
    from pilotage.lab import control

    host.require_root("The demo")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        control.up()
        status = _run_interruptible(control.command([sys.executable, "-m", "pilotage.cli.tour"]))
    finally:
        if take_down:
            say("Taking the lab down")
            control.down()
    if status:
        raise typer.Exit(1)
    if not take_down:
        print("\nThe lab is still up. Try:")
        for command, purpose in NEXT_STEPS:
            print(f"  {_program()} {command}   # {purpose}")


def _run_interruptible(argv: list[str]) -> int:
    """Run a program, and let it clean up if this one is interrupted."""
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, start_new_session=True) as tour:
        try:
            return tour.wait()
        finally:
            tour.terminate()
            tour.wait()


def _program() -> str:
    """Return how to type this program's name in the shell that started it."""
    script = Path(sys.executable).with_name("pilotage")
    if "SUDO_USER" in os.environ:
        return f"sudo {shlex.quote(str(script))}"
    return "pilotage" if shutil.which("pilotage") == str(script) else shlex.quote(str(script))
