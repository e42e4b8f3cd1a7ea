"""What a forecast needs of an engine: the reports that its pilots make once they have carried out their orders."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from pilotage.api.pilot import PilotStatus
from pilotage.api.schema import Json, Kind
from pilotage.cluster.view import Member, View
from pilotage.forecast.effects import Effect, Type


class Running(NamedTuple):
    """A member whose pod runs, and which has orders."""

    member: Member
    version: str
    started: bool  # Its server has started since the last response, and so has taken up all its settings.
    had_data: bool  # Its volume is one that the cluster had before the forecast.


def restart_in_pod(member: Member) -> Effect:
    """Return the effect of an order to restart a server inside its pod."""
    return Effect(Type.RESTART, member.name, f"Restarting the server of {member.name} for its new settings.")


@dataclass
class Response:
    """What the pilots do about their orders."""

    reports: dict[str, PilotStatus] = field(
        default_factory=dict
    )  # The forecast adds the fields all engines share.
    patches: list[tuple[Kind, str, Json]] = field(default_factory=list)  # Of objects that the pilots write.
    effects: list[Effect] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What only the real servers can tell.


class Servers(Protocol):
    """Stands in for one cluster's pilots and servers during one forecast.

    It decides nothing for the operator. It takes every order to succeed at once, and starts from what the real
    pilots last reported.
    """

    def respond(self, view: View[Any], running: Sequence[Running]) -> Response:
        """Carry out the members' orders. With unchanged orders, it must give the same reports and no effect.

        A member that is not among the `running` is down, and keeps the report that it has.
        """
