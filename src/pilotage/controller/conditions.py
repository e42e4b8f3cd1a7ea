"""Builders for the conditions that Pilotage's resources share: Ready, Healthy and Progressing."""

from collections.abc import Sequence

import msgspec

from pilotage.api.cluster import Condition
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.controller.result import Done, Wait

AT_REST = ("Paused", "Stopped")  # Reasons for which a resource is neither Healthy nor Progressing.
_MAX_MESSAGE = 2000  # Characters.


def ready(old: Sequence[Condition], generation: int, now: str, unready: Wait | None) -> Json:
    """Build Ready, which is true unless `unready` says why clients are not served."""
    why = unready or Wait(Reason.SERVING, "Clients are served.")
    return condition(old, generation, now, "Ready", not unready, why)


def conditions(old: Sequence[Condition], generation: int, now: str, why: Wait | Done) -> list[Json]:
    """Build Healthy and Progressing, which have the same reason and message."""
    done = isinstance(why, Done)
    if isinstance(why, Done) and why.awaiting:
        why = Wait(Reason.AWAITING_WINDOW, f"{why.awaiting} {why.remark}".strip())
    elif isinstance(why, Done):
        why = Wait(Reason.CONVERGED, f"Every member is well and on the current spec. {why.remark}".strip())
    return [
        condition(old, generation, now, "Healthy", done, why),
        condition(old, generation, now, "Progressing", not done and why.reason not in AT_REST, why),
    ]


def condition(old: Sequence[Condition], generation: int, now: str, name: str, holds: bool, why: Wait) -> Json:
    """Build one condition. It keeps the transition time that it has in `old`, unless its status changes."""
    last = next((previous for previous in old if previous.type == name), None)
    since = last.last_transition_time if last and last.status == str(holds) else now
    new = Condition(
        type=name,
        status=str(holds),
        reason=why.reason,
        message=why.message[:_MAX_MESSAGE],
        last_transition_time=since,
        observed_generation=generation,
    )
    return dict(msgspec.to_builtins(new))
