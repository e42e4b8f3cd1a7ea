"""The maintenance window of a cluster, in its spec and in its status."""

from typing import Annotated

from pilotage.api import units
from pilotage.api.schema import Input, Model, doc, rule

DURATION_RULE = "must be from 1m to 168h"


class Maintenance(Input, frozen=True, kw_only=True):
    schedule: Annotated[
        str,
        doc(
            "When each window opens: a cron line of five fields, such as 0 2 * * SUN.",
            rule(
                "self.matches('^[[:space:]]*([^[:space:]]+[[:space:]]+){4}[^[:space:]]+[[:space:]]*$')",
                "is not a cron line: give minute, hour, day of month, month and day of week, in five fields",
            ),
            max_length=128,
        ),
    ]
    duration: Annotated[
        str,
        doc(
            "How long each window stays open, such as 4h or 90m.",
            rule("duration(self) >= duration('1m') && duration(self) <= duration('168h')", DURATION_RULE),
            pattern=units.PERIOD,
            max_length=8,
        ),
    ]
    time_zone: Annotated[
        str,
        doc(
            "The zone of the schedule, such as Europe/Oslo.",
            # The API server fails the rule if it does not know the zone.
            rule(
                "timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0",
                "is not a zone such as UTC or Europe/Oslo",
            ),
            max_length=64,
        ),
    ] = "UTC"


class MaintenanceStatus(Model, frozen=True, kw_only=True):
    waiting: Annotated[tuple[str, ...], doc("The changes that wait.")]
    until: Annotated[str, doc("When the next window opens.")]
