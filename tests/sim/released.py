"""The last release's protocol, taken from git, behind the interface of today's.

The two are matched by name: the steps, and the fields of `Facts`, of all that it holds, and of `Signal`.
"""

import importlib
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from msgspec.structs import fields

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.protocol import decide as current
from pilotage.engines.mysql.protocol import facts as current_facts
from pilotage.engines.mysql.protocol import routing
from pilotage.engines.mysql.protocol import steps as current_steps
from tests import release

PACKAGE = "released_protocol"


@cache
def _modules():
    """Import the release's protocol. It shares today's GTID sets, records and orders, which are only data."""
    with tempfile.TemporaryDirectory() as folder:
        (package := Path(folder) / PACKAGE).mkdir()
        for file in (release.source() / "src/pilotage/engines/mysql/protocol").glob("*.py"):
            (package / file.name).write_text(
                file.read_text().replace("pilotage.engines.mysql.protocol", PACKAGE)
            )
        sys.path.append(folder)
        found = {name: importlib.import_module(f"{PACKAGE}.{name}") for name in ("decide", "facts", "mind")}
        sys.path.remove(folder)
    GtidSet.without = lambda self, tag: GtidSet(
        {key: part for key, part in self.parts.items() if key[1] != tag}
    )
    return SimpleNamespace(**found)


@cache
def _shared_fields(one, other):
    return [field.name for field in fields(one) if field.name in other.__struct_fields__]


def _convert(kind, value, **changes):
    """Convert as JSON would: unknown fields are dropped, and missing ones take their defaults."""
    return kind(**{name: getattr(value, name) for name in _shared_fields(kind, type(value))} | changes)


def initial_state():
    return _modules().mind.Mind()


def decide(state, facts):
    decision = _modules().decide.decide(state, _convert(_modules().facts.Facts, facts))
    step = _convert(getattr(current_steps, type(decision.step).__name__), decision.step)
    if isinstance(step, current_steps.Beat):
        step = current_steps.Beat(step.number, tagged=True)
    route = routing.Route(decision.route) if decision.route else None
    lead = decision.signal.lead and _convert(current_facts.Lead, decision.signal.lead)
    signal = _convert(current_facts.Signal, decision.signal, lead=lead)
    return current.Decision(decision.mind, signal, step, route)
