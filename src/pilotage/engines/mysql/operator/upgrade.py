"""Which MySQL version a cluster runs, and which upgrades mysqld accepts.

The releases are 8.4, 9.0 to 9.7, and then 26.7 and on, named by year and month. mysqld opens data that was last
run by its own line of releases, or by the long-term series that ended the line before: 8.4 for 9.x, 9.7 for 26.7.
"""

from pilotage.api.mysql import PINNED, MySQLCluster
from pilotage.cluster.plan import versions
from pilotage.cluster.view import View
from pilotage.controller.result import Wait

LAST_NUMBERED = (9, 7)
FIRST_DATED = (26, 7)


def version(view: View[MySQLCluster]) -> tuple[str, Wait | None]:
    """Return the version to run and, if that is not the spec's, the reason."""
    return versions.choose(view, PINNED, stepping_stone=_intermediate_series)


def exists(release: tuple[int, ...]) -> bool:
    """Whether MySQL's numbering has a place for this release."""
    series = release[:2]
    dated = series >= FIRST_DATED and 1 <= series[1] <= 12
    return series == (8, 4) or (9, 0) <= series <= LAST_NUMBERED or dated


def _intermediate_series(old: tuple[int, ...], new: tuple[int, ...]) -> str:
    """Return the series that an upgrade must pass through first, or an empty string.

    Which dated releases will be long-term is not known, so mysqld judges the upgrades among them.
    """
    return "9.7" if old[:2] < LAST_NUMBERED < new[:2] else ""
