"""A maintenance window on a real MySQL cluster."""

from datetime import UTC, datetime, timedelta

import pytest

from pilotage.api import meta, times
from tests.e2e.harness import faults
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster


def daily(opens):
    return {"schedule": f"{opens.minute} {opens.hour} * * *", "duration": "1h"}


def labelled(value):
    return {"metadata": {"labels": {"edit": value}}}


def test_an_edit_waits_for_its_window_and_a_crash_does_not(namespace):
    later = (datetime.now(UTC) + timedelta(hours=12)).replace(second=0, microsecond=0)
    shop = Cluster(namespace).apply(replicas=1, maintenance=daily(later)).wait_healthy()
    member, pods = shop.primary, shop.pod_uids()

    def metadata():
        return shop.pod(member)["metadata"]

    shop.change(podTemplate=labelled("first"))
    assert f"{times.text(later)}: a new pod spec for {member}" in shop.wait_for("AwaitingWindow")
    assert "Waiting (AwaitingWindow)" in shop.pilotage("status", shop.name).stdout
    server = shop.mysqld(member)
    with faults.crash(shop, member):
        until(lambda: shop.mysqld(member) not in (None, server), "a new mysqld")
        shop.wait_healthy().wait_for("AwaitingWindow")
    assert shop.pod_uids() == pods

    shop.pilotage("apply-now", shop.name)
    shop.wait_for("Converged")
    assert metadata()["labels"]["edit"] == "first"
    assert meta.APPLY_NOW not in shop.resource["metadata"].get("annotations", {})

    shop.change(maintenance=daily(datetime.now(UTC)), podTemplate=labelled("second")).wait_for("Converged")
    assert metadata()["labels"]["edit"] == "second"


@pytest.mark.long
def test_an_edit_is_applied_when_its_window_opens(namespace):
    shop = Cluster(namespace).apply(replicas=1).wait_healthy()
    opens = (datetime.now(UTC) + timedelta(seconds=68)).replace(second=0, microsecond=0)
    shop.change(maintenance=daily(opens), podTemplate=labelled("late"))
    assert times.text(opens) in shop.wait_for("AwaitingWindow")
    shop.wait_for("Converged", timeout=180)
    metadata = shop.pod(shop.primary)["metadata"]
    assert metadata["labels"]["edit"] == "late"
    assert times.parse(metadata["creationTimestamp"]) >= opens
