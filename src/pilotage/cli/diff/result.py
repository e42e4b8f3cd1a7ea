"""The result of `pilotage diff`: its data, its exit status and its text."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

from pilotage.api.schema import Json, as_json
from pilotage.cli.diff.fields import Change
from pilotage.cli.output import printable
from pilotage.forecast.effects import Effect, Type
from pilotage.forecast.predict import Forecast

UNCHANGED, CHANGED, ERROR, REFUSED = range(4)  # The exit statuses.
Verdict = Literal["unchanged", "created", "changed", "held", "refused"]
_HEADLINES = {
    "unchanged": "is unchanged",
    "created": "would be created",
    "changed": "would change",
    "held": "would be accepted, and then held",
    "refused": "would be refused",
}


class Resource(Struct, frozen=True, kw_only=True):
    """What applying one resource would do."""

    kind: str
    name: str
    namespace: str = ""
    verdict: Verdict
    method: str = ""  # How it is taken to be applied.
    changes: tuple[Change, ...] = ()
    refusals: tuple[str, ...] = ()
    predicted: bool = False  # Only a cluster's effects are.
    forecast: Forecast = Forecast()


def exit_status(resources: Sequence[Resource]) -> int:
    verdicts = {resource.verdict for resource in resources}
    if verdicts & {"held", "refused"}:
        return REFUSED
    return CHANGED if verdicts - {"unchanged"} else UNCHANGED


def as_data(resources: Sequence[Resource], skipped: Sequence[str]) -> Json:
    """Return what `-o json` prints."""
    entries = []
    for resource in resources:
        entry = as_json(resource)
        effects = resource.forecast.effects
        entry |= entry.pop("forecast")
        entry["restarts"] = _subjects(effects, Type.RESTART)
        entry["primaryMoves"] = bool(_subjects(effects, Type.MOVE_PRIMARY))
        entry["volumesDeleted"] = _subjects(effects, Type.DELETE_VOLUME)
        entry["irreversible"] = any(effect.irreversible for effect in effects)
        entries.append(entry)
    return {"resources": entries, "skipped": list(skipped)}


def as_text(resources: Sequence[Resource], skipped: Sequence[str]) -> str:
    blocks = [list(_lines(resource)) for resource in resources]
    if skipped:
        blocks.append(
            [f"Not compared, since they are not Pilotage's: {', '.join(skipped)}. See `kubectl diff`."]
        )
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks)


def _lines(resource: Resource) -> Iterator[str]:
    forecast = resource.forecast
    place = f" in {resource.namespace}" if resource.namespace else ""
    yield f"{resource.kind}/{resource.name}{place} {_HEADLINES[resource.verdict]}."
    for change in resource.changes:
        yield f"  {change.field}: {_value(change.old)} -> {_value(change.new)}"
    yield from (f"  {refusal}" for refusal in resource.refusals)
    yield from _section("The operator's steps:", [effect for effect in forecast.effects if not effect.after])
    for wait in forecast.waits:
        yield f"Waits ({wait.reason}): {wait.message}"
        yield from _section(
            "After that:", [effect for effect in forecast.effects if effect.after == wait.reason]
        )
    yield from _section("Pending now, and no longer done:", forecast.cancelled, marked=False)
    if held := forecast.held:
        yield f"{'Held already' if held.pending else 'Held'} ({held.reason}): {held.message}"
    if resource.predicted and (forecast.effects or resource.verdict != "unchanged"):
        unknown = " What follows once the hold ends is not predicted." if held else ""
        yield _summary(forecast.effects) + unknown
    yield from (f"Note: {note}" for note in forecast.notes)


def _section(title: str, effects: Sequence[Effect], marked: bool = True) -> Iterator[str]:
    if effects:
        yield title
    for effect in effects:
        marks = {"CANNOT BE UNDONE": effect.irreversible, "already pending": effect.pending}
        yield f"  {effect.message}" + "".join(
            f" [{mark}]" for mark, holds in marks.items() if holds and marked
        )


def _summary(effects: Sequence[Effect]) -> str:
    restarts, deleted = len(_subjects(effects, Type.RESTART)), _subjects(effects, Type.DELETE_VOLUME)
    sentences = [
        {0: "No member restarts.", 1: "1 member restarts."}.get(restarts, f"{restarts} members restart.")
    ]
    if _subjects(effects, Type.MOVE_PRIMARY):
        sentences.append("The primary moves.")
    sentences.append(f"VOLUMES DELETED: {', '.join(deleted)}." if deleted else "No volume is deleted.")
    return " ".join(sentences)


def _subjects(effects: Sequence[Effect], wanted: Type) -> list[str]:
    return list(dict.fromkeys(effect.subject for effect in effects if effect.type == wanted))


def _value(value: Any) -> str:
    return "(not set)" if value is None else json.dumps(value, ensure_ascii=False)
