"""The recent revisions of a pool, which its StatefulSet lists in an annotation.

A revision is the digest of the spec as it was first written, and pods carry it. The list says what each one
means, so that a spec that means the same gets the same revision. It is written with the pod template, so the
two always agree, and it keeps earlier revisions, so that a revert spares the pods that a roll has not reached.
"""

import msgspec

from pilotage.api import meta, stored
from pilotage.api.schema import Json, Model

FORMAT = 1
KEPT = 16  # A pod whose revision has dropped out of the list is restarted, unless the spec's text matches.


class Revision(Model, frozen=True):
    """One revision, and two digests by which a spec is recognized as having it."""

    name: str  # What the pods carry.
    spelling: str  # Of the spec as it was last written. It still matches when a release changes `meaning`.
    meaning: str  # Of the pod template in its canonical form.


class _Stored(Model, frozen=True):
    format: int
    revisions: tuple[Revision, ...]


def read(stateful_set: Json | None) -> tuple[Revision, ...]:
    """Return the revisions that a StatefulSet lists, the latest first. Raises a Refusal if they are unreadable."""
    metadata = (stateful_set or {}).get("metadata", {})
    if not (content := metadata.get("annotations", {}).get(meta.REVISIONS)):
        return ()
    what = f"The annotation {meta.REVISIONS} of the StatefulSet {metadata['name']}"
    return stored.decode(content, _Stored, FORMAT, what).revisions


def annotation(current: Revision, earlier: tuple[Revision, ...]) -> dict[str, str]:
    """Return the annotation that lists `current` before the `earlier` revisions."""
    listed = (current, *(revision for revision in earlier if revision.name != current.name))
    return {meta.REVISIONS: msgspec.json.encode(_Stored(FORMAT, listed[:KEPT])).decode()}
