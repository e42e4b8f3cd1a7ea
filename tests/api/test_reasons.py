"""The manual's table of reasons is made from the enum, so the enum must have them all."""

import ast
from pathlib import Path

import pilotage
from pilotage.api.reasons import Reason
from pilotage.cluster import actions
from pilotage.cluster.security import rotation

SOURCE = Path(pilotage.__file__).parent


def test_every_literal_reason_of_a_wait_is_in_the_enum():
    """Pilots give theirs as plain strings, which spares them the enum's memory."""
    calls = (
        node
        for path in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and node.args and ast.unparse(node.func).endswith(("Wait", "Trouble"))
    )
    literals = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    assert "AwaitingAcks" in literals
    assert literals - set(Reason) == set()


def test_every_action_is_in_the_enum():
    classes = [
        value for module in (actions, rotation) for value in vars(module).values() if isinstance(value, type)
    ]
    named = {
        cls.__name__
        for cls in classes
        if issubclass(cls, actions.Action)
        and cls.reason is actions.Action.reason
        and not cls.__subclasses__()
    }
    assert "RestartMember" in named
    assert named - set(Reason) == set()
