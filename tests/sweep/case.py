"""The possible results of changing a field, and the check of each.

A subject is a converged resource, in the simulation or on the lab. It has a `spec` and two coroutines.
`become(spec, reason)` writes a spec, and returns once the resource is at rest with that reason. `look()`
returns a `Sight`.
"""

import re
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from tests.sweep import fields

CONVERGED = "Converged"


class Sight(NamedTuple):
    """What can be observed of a subject at one moment."""

    said: str  # The resource's own message.
    facts: frozenset  # All that it has brought about, as lines of PATH=VALUE.


@dataclass(frozen=True)
class Case:
    """A new value for one field. The subclass says what must come of it."""

    value: object
    _: KW_ONLY
    given: dict = field(default_factory=dict)  # Changes to the base, with which the resource is made.
    along: dict = field(default_factory=dict)  # What must change with it, for the spec to be valid.
    reason: str = CONVERGED
    back: str = CONVERGED  # The reason once it is changed back.


@dataclass(frozen=True)
class Applied(Case):
    """The change makes a fact appear that matches `shows`, or with a leading `-` disappear. Reverting undoes it."""

    shows: str

    def judge(self, before, after):
        gained, lost = after.facts - before.facts, before.facts - after.facts
        pattern, among = (self.shows[1:], lost) if self.shows[0] == "-" else (self.shows, gained)
        assert any(re.search(pattern, fact) for fact in among), (
            f"no {self.shows} in {_difference(before, after)}"
        )


@dataclass(frozen=True)
class Held(Case):
    """The change is held back with `reason` and a message that `says` why, and no server is touched."""

    says: str

    def judge(self, before, after):
        assert self.says in after.said and self.says not in before.said, after.said
        assert not [fact for fact in before.facts - after.facts if fact.startswith(("Pod/", "Server/"))]


@dataclass(frozen=True)
class TooLate(Case):
    """The change comes too late to have an effect, and the status `says` so."""

    says: str

    def judge(self, before, after):
        assert self.says in after.said and self.says not in before.said, after.said
        assert before.facts == after.facts, _difference(before, after)


@dataclass(frozen=True)
class Unchanged(Case):
    """The change asks for what already `shows`, so nothing changes."""

    shows: str

    def judge(self, before, after):
        assert before == after and any(re.search(self.shows, fact) for fact in after.facts)


@dataclass(frozen=True)
class Refused(Case):
    """The API server rejects the change, by a rule that `says` why. Only the lab has a real one."""

    says: str


async def sweep(subject, cases):
    """Change these fields at once, and then revert them. Where `back` is a reason, the revert must undo nothing."""
    spec, before = subject.spec, await subject.look()
    [(reason, back)] = {(case.reason, case.back) for case in cases.values()}
    await subject.become(fields.changed(spec, changes(cases)), reason)
    after = await subject.look()
    for case in cases.values():
        case.judge(before, after)
    await subject.become(spec, back)
    last = await subject.look()
    if back == CONVERGED:
        assert last == before, f"{last.said} {_difference(before, last)}"
    else:
        assert last.facts == after.facts, _difference(after, last)


def changes(cases):
    """Return the new value of every path that these cases change."""
    return {
        key: value for path, case in cases.items() for key, value in (case.along | {path: case.value}).items()
    }


def _difference(old, new):
    return sorted(
        [*(f"-{fact}" for fact in old.facts - new.facts), *(f"+{fact}" for fact in new.facts - old.facts)]
    )
