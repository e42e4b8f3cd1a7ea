"""How the protocol's steps read in the pod's log."""

import pytest

from pilotage.engines.mysql.pilot import step_log
from pilotage.engines.mysql.protocol import steps

LOGGED = [kind for kind in steps.Step.__subclasses__() if kind not in (steps.Wait, steps.Beat)]


@pytest.mark.parametrize("kind", LOGGED)
def test_every_step_says_what_it_does_and_why(kind):
    line = step_log.line(kind(**dict.fromkeys(kind.__struct_fields__, "the cause")))
    assert line.startswith(f"{kind.__name__} (")
    assert line.endswith("): the cause" if "cause" in kind.__struct_fields__ else ")")
