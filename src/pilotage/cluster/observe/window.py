"""Whether a cluster's maintenance window is open. `plan/maintenance.py` says what waits while it is not."""

from datetime import datetime

from pilotage.api import meta, units
from pilotage.api.cluster import Cluster
from pilotage.api.maintenance import Maintenance
from pilotage.cluster import validation
from pilotage.cluster.view import Window
from pilotage.controller import cron


def scheduled(wanted: Maintenance | None, now: datetime) -> Window | None:
    """Return the window as the schedule has it now, or None if there is no valid schedule.

    The duration is elapsed time, so a change of the clocks makes no window longer or shorter.
    """
    if not wanted or any(validation.maintenance(wanted)):
        return None
    duration = units.period(wanted.duration)
    start = cron.next_time(wanted.schedule, wanted.time_zone, now - duration)
    return Window(open=True, until=start + duration) if start <= now else Window(open=False, until=start)


def of_cluster(cluster: Cluster, now: datetime) -> Window | None:
    """Return the cluster's window, which is also open while a person asks for this spec to be applied now."""
    window = scheduled(cluster.spec.maintenance, now)
    return Window(open=True, until=window.until) if window and asked_now(cluster) else window


def asked_now(cluster: Cluster) -> bool:
    """Return whether the annotation apply-now names the present spec. A later edit has another generation."""
    return cluster.metadata.annotations.get(meta.APPLY_NOW) == str(cluster.metadata.generation)
