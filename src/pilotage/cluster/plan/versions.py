"""The choice of the server version to run.

A change is judged against the version that has run, and not against the last spec, so that a typo can be
reverted.
"""

from collections.abc import Callable, Mapping
from typing import Any

from pilotage.api import units
from pilotage.api.reasons import Reason
from pilotage.cluster.view import View
from pilotage.controller.result import Wait


def choose(
    view: View[Any],
    pinned: Mapping[str, str],
    also: Callable[[str], Wait | None] = lambda _: None,
    stepping_stone: Callable[[tuple[int, ...], tuple[int, ...]], str] | None = None,
) -> tuple[str, Wait | None]:
    """Return the version to run, and a wait if that is not the one that the spec asks for.

    A series such as "8.4" stays on the patch release that it runs. A new series starts on the installation's
    pinned release, or else on the engine's in `pinned`.

    `also` gives an engine's own reasons to hold a version back. `stepping_stone` takes the running and the
    wanted version, and names the release to go to first, if any. By default no major release may be skipped.
    """
    running = view.identity.version
    wanted = view.cluster.spec.version
    if running.startswith(f"{wanted}."):
        wanted = running
    elif len(units.version(wanted)) == 2:
        installed = {version.rpartition(".")[0]: version for version in view.pinned}
        wanted = installed.get(wanted) or pinned.get(wanted, f"{wanted}.0")
    held = _refuse_change(running, wanted, stepping_stone or _skipped_major) or also(wanted)
    return running if held else wanted, held


def _skipped_major(old: tuple[int, ...], new: tuple[int, ...]) -> str:
    return f"{old[0] + 1}.x" if new[0] > old[0] + 1 else ""


def _refuse_change(
    running: str, wanted: str, stepping_stone: Callable[[tuple[int, ...], tuple[int, ...]], str]
) -> Wait | None:
    old, new = units.version(running), units.version(wanted)
    if new < old:
        return Wait(
            Reason.DOWNGRADE_REFUSED,
            f"The data has run on {running}, so {wanted} is held: set spec.version back.",
        )
    if old and (first := stepping_stone(old, new)):
        return Wait(Reason.UPGRADE_SKIPS_MAJOR, f"{wanted} is held: upgrade from {running} to {first} first.")
    return None
