"""The values of the metrics for replication lag, elections and backups."""

import msgspec
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from pilotage.api.backup import DatabaseBackup
from pilotage.cluster import cluster_metrics
from pilotage.cluster.view import Key
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.orders import Orders
from pilotage.engines.mysql.pilot.election_timer import ElectionTimer
from pilotage.engines.mysql.pilot.replication import lag
from pilotage.engines.mysql.protocol import steps
from pilotage.engines.mysql.protocol.facts import Facts, Notes, Process, Server
from pilotage.engines.mysql.record import Record
from pilotage.telemetry import scrapes
from tests.e2e.harness.prometheus import samples

UUID = "11111111-1111-1111-1111-111111111111"


def upto(number):
    return GtidSet.of(UUID, 1, number) if number else GtidSet()


@given(st.integers(0, 600))
def test_a_followers_lag_is_the_age_of_what_it_lacks_in_bounded_memory(behind):
    measure = lag.Lag()
    for now in range(1, 700):
        measure.note(now, upto(now), upto(max(0, now - behind)))
    assert behind * 0.9 - 1 <= measure.seconds(now) <= behind
    assert measure.seconds(now + lag.STALE + 1) is None


def test_an_idle_source_and_one_that_dropped_a_transaction_leave_no_lag():
    measure = lag.Lag()
    assert measure.seconds(0) is None
    measure.note(0, upto(5), upto(4))
    measure.note(50, upto(5), upto(4))
    assert measure.seconds(50) == 50
    measure.note(51, upto(4), upto(4))
    assert measure.seconds(51) == 0


async def test_only_the_winner_times_an_election_and_only_once():
    elections = ElectionTimer()

    def see(now, record, marker=0, offline=True, state="Other"):
        server = Server(uuid="", executed=upto(marker), holds=upto(marker), offline=offline)
        process = Process(state="up", has_data=True, run="r")
        known = {"me": "me", "cluster_id": UUID, "orders": Orders(), "may_write": True, "peers": {}}
        facts = Facts(
            now=now, stored=record, notes=Notes(seen=record), process=process, server=server, **known
        )
        elections.see(facts, steps.Wait(state, ""))

    won = Record(epoch=1, primary="me", run="r")
    see(0, Record(epoch=1))
    see(50, won, 1, offline=False)
    see(60, Record(epoch=2, primary="other"))
    see(100, Record(epoch=3))
    see(101, Record(epoch=3), state="Applying")
    see(103, won := replace(won, epoch=3), 1)
    see(107, won, 3)
    for now, offline in ((115, False), (120, True), (130, False)):
        see(now, won, 3, offline)
    found = samples((await scrapes.scrape([elections.readings], 5)).decode())
    sums = {key.split()[1]: value for key, value in found.items() if "_sum " in key}
    assert sums == {
        "start": 50,
        "failover": 15,
        "switchover": 0,
        "vote": 51,
        "apply": 2,
        "promote": 4,
        "open": 8,
    }
    assert found["pilotage_mysql_election_duration_seconds_count failover"] == 1


def shown(status, *backups):
    readings = cluster_metrics.of_cluster(Key("e", "ns", "db"), status, backups, ())
    return {
        " ".join((reading.figure.name.removeprefix("pilotage_cluster_"), *reading.labels[3:])): reading.value
        for reading in readings
        if reading.value is not None
    }


def backup(phase, day, cluster_id="id"):
    time = f"1970-01-{day:02}T00:00:00Z"
    body = {
        "metadata": {"name": "b", "creationTimestamp": time},
        "spec": {"cluster": {"kind": "MySQLCluster", "name": "db"}, "store": "s"},
        "status": {"phase": phase, "clusterID": cluster_id, "finishedAt": time if phase == "Failed" else ""},
    }
    return msgspec.convert(body, DatabaseBackup)


def test_a_cluster_with_no_status_has_no_figures():
    assert shown({}) == {}


def test_failures_count_since_the_last_good_backup_and_only_for_this_cluster():
    status = {"clusterID": "id", "lastBackup": {"name": "b", "time": "1970-01-03T00:00:00Z"}}
    made = backup("Failed", 2), backup("Succeeded", 3), backup("Failed", 4), backup(None, 5, "")
    assert shown(status, *made, backup("Failed", 6, "earlier")) == {
        "last_backup_timestamp_seconds": 2 * 86400,
        "backup_failures": 1,
        "unfinished_backup_timestamp_seconds": 4 * 86400,
        "backups Pending": 1,
        "backups Running": 0,
        "backups Succeeded": 1,
        "backups Failed": 2,
    }
