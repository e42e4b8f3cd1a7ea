"""Work that a pilot does beside its election loop, and that status reports on."""

import asyncio
from pathlib import Path
from typing import Protocol

from pilotage.engines.mysql import names
from pilotage.engines.mysql.pilot.events.event_task import Events
from pilotage.engines.mysql.pilot.observation import Observation
from pilotage.engines.mysql.pilot.zones.time_zone_task import TimeZones
from pilotage.pilot.run import PilotContext


class Task(Protocol):
    """A job that runs for as long as the pilot does."""

    problem: str  # Why its work is not done, or nothing. A member with a problem is not Healthy.

    async def run(self) -> None:
        """Work until cancelled. It must not raise, since that would end the pilot and mysqld."""


class Background:
    """Runs the tasks for time zones and scheduled events, and gathers their problems."""

    def __init__(self, context: PilotContext, observation: Observation) -> None:
        self._tasks: list[Task] = [
            TimeZones(observation),
            Events(observation, Path(names.DATA, "events.json")),
        ]

    @property
    def problem(self) -> str:
        return " ".join(task.problem for task in self._tasks if task.problem)

    async def run(self) -> None:
        await asyncio.gather(*(task.run() for task in self._tasks))
