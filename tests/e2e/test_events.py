"""Scheduled events and time zones, through everything that changes the primary."""

import contextlib
import json
import signal
from datetime import UTC, datetime
from importlib import resources
from zoneinfo import ZoneInfo

import pymysql
import pytest

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.pilot.events import event_states
from pilotage.engines.mysql.pilot.zones import time_zones
from tests.e2e.harness import backups, faults, processes, upgrade
from tests.e2e.harness.backups import Vault
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, ask
from tests.e2e.test_backup import archived, next_second
from tests.e2e.test_following import PASSWORD, Plain, plain_mysqld

RUNS = "CREATE TABLE shop.runs (id SERIAL PRIMARY KEY, event VARCHAR(16), server BIGINT)"
EVENTS = """
SELECT EVENT_NAME, STATUS, DEFINER, SQL_MODE, TIME_ZONE, CHARACTER_SET_CLIENT, COLLATION_CONNECTION, LAST_ALTERED
FROM information_schema.EVENTS ORDER BY 1"""
ZONE_TABLES = "CHECKSUM TABLE mysql.time_zone, mysql.time_zone_name, mysql.time_zone_transition"
BERLIN = "SELECT HOUR(CONVERT_TZ('2050-07-01 12:00', 'UTC', 'Europe/Berlin'))"


def create(name, clauses="", schedule="EVERY 1 SECOND"):
    body = f"INSERT INTO shop.runs VALUES (NULL, '{name}', @@server_id)"
    return f"CREATE EVENT shop.{name} ON SCHEDULE {schedule} {clauses} DO {body}"


def run(login, *statements):
    with login.connect() as connection:
        for statement in statements:
            ask(connection, statement)


def recorded(cluster, name, status="ENABLED"):
    def found():
        with contextlib.suppress(pymysql.ProgrammingError):  # There is no view until there is an event.
            ((record,),) = cluster.query(cluster.primary, f"SELECT record FROM {event_states.VIEW}")
            states = event_states.decode(record.encode())
            return any((state.name, state.status, state.final) == (name, status, True) for state in states)

    until(found, f"{name} to be recorded as {status}", 30)


def assert_running(cluster, *names):
    """These events run from now on, on the primary, and no others run anywhere."""
    primary = cluster.primary
    ((last, server),) = cluster.query(primary, "SELECT COALESCE(MAX(id), 0), @@server_id FROM shop.runs")

    def runs():
        rows = cluster.query(
            primary, "SELECT event, server, COUNT(*) FROM shop.runs WHERE id > %s GROUP BY 1, 2", last
        )
        return {(event, server): count for event, server, count in rows}

    until(lambda: all(runs().get((name, server), 0) >= 2 for name in names), runs, 40)
    assert set(runs()) == {(name, server) for name in names}
    for name in cluster.replicas:
        assert cluster.variable(name, "event_scheduler") == "OFF"


def assert_zones_equal(cluster):
    for name in cluster.pods():
        until(lambda name=name: cluster.query(name, BERLIN) == [(14,)], f"time zones on {name}", 30)
    assert len({tuple(cluster.query(name, ZONE_TABLES)) for name in cluster.pods()}) == 1


def crash_primary(cluster):
    epoch = cluster.record.epoch
    with faults.crash(cluster, cluster.primary):
        cluster.wait_for_election(epoch)


def test_a_new_cluster_converts_every_zone_as_python_does(shop):
    moments = [
        datetime(year, month, 15, tzinfo=UTC) for year in (1970, 1985, 2011, 2027, 2086) for month in (1, 7)
    ]
    expected = []
    for name in time_zones.names():
        with resources.files("tzdata").joinpath("zoneinfo", name).open("rb") as file:
            zone = ZoneInfo.from_file(file)
        expected += [(name, f"{moment:%F %T}", f"{moment.astimezone(zone):%F %T}") for moment in moments]
    with shop.connect(shop.replicas[0], "user-app") as connection:
        converted = ask(
            connection,
            "SELECT zone, utc, CAST(CONVERT_TZ(CAST(utc AS DATETIME), 'UTC', zone) AS CHAR) FROM JSON_TABLE(%s, "
            "'$[*]' COLUMNS (zone CHAR(64) PATH '$[0]', utc CHAR(19) PATH '$[1]')) moments",
            json.dumps(expected),
        )
    assert converted == expected
    assert_zones_equal(shop)


def test_enabled_events_run_on_each_new_primary_and_disabled_ones_do_not(shop):
    run(
        shop.login(),
        RUNS,
        "SET NAMES latin1, sql_mode='ANSI_QUOTES', time_zone='Asia/Kathmandu'",
        *(create(name) for name in ("steady", "stopped", "renamed")),
        *(create(name, "DISABLE") for name in ("off", "started")),
        create("once", "ON COMPLETION PRESERVE", "AT NOW() + INTERVAL 1 SECOND"),
    )
    recorded(shop, "once", "DISABLED")
    # A user's own zone, and an older release of the rest. The next primary is to load them anew.
    zones = shop.query(shop.primary, ZONE_TABLES)[2]
    with shop.connect(shop.primary) as connection:
        ask(connection, "INSERT INTO mysql.time_zone VALUES (NULL, 'N')")
        ask(connection, "INSERT INTO mysql.time_zone_name VALUES ('Own', LAST_INSERT_ID())")
        ask(
            connection,
            "INSERT INTO mysql.time_zone_transition_type VALUES (LAST_INSERT_ID(), 0, 7200, 0, 'OWN')",
        )
        ask(connection, "DELETE FROM mysql.time_zone_transition LIMIT 100")
        stamp = f"Abbreviation = '2020a' WHERE Time_zone_id = {time_zones.STAMP_ID}"
        ask(connection, f"UPDATE mysql.time_zone_transition_type SET {stamp}")

    epoch, old = shop.record.epoch, shop.primary
    server = shop.mysqld(old)
    # The pilot is frozen, so that it records none of this.
    with shop.connect(old, "user-app") as connection, processes.frozen(shop.pilot_process(old)):
        for change in ("stopped DISABLE", "started ENABLE", "renamed RENAME TO shop.moved"):
            ask(connection, f"ALTER EVENT shop.{change}")
        ask(connection, create("late"))
        ask(connection, create("late_off", "DISABLE"))
        expected = ask(connection, EVENTS)
        processes.send(server, signal.SIGKILL)
    shop.wait_for_election(epoch)
    running = ("steady", "started", "renamed", "late")
    assert_running(shop.wait_healthy(), *running)
    assert shop.query(shop.primary, EVENTS) == expected
    until(lambda: shop.query(shop.primary, ZONE_TABLES)[2] == zones, "the zones to be loaded anew", 30)
    assert shop.query(shop.primary, "SELECT HOUR(CONVERT_TZ('2030-01-01 12:00', 'UTC', 'Own'))") == [(14,)]

    # An event in the middle of a write does not hold up a switchover.
    run(shop.login(), "CREATE TABLE shop.slow (id INT PRIMARY KEY, n INT) SELECT 1 id, 0 n")
    run(shop.login(), "CREATE EVENT shop.slow ON SCHEDULE EVERY 1 DAY DO UPDATE shop.slow SET n = SLEEP(600)")
    old = shop.primary
    sleeping = "SELECT 1 FROM performance_schema.threads WHERE PROCESSLIST_STATE = 'User sleep'"
    until(lambda: shop.query(old, sleeping), "the slow event to run", 30)
    server = shop.mysqld(old)
    shop.pilotage("switchover", "shop")
    assert_running(shop.wait_healthy(), *running)
    assert shop.primary != old and shop.mysqld(old) == server and not shop.query(old, sleeping)
    assert shop.query(shop.primary, "SELECT COUNT(*) FROM shop.runs WHERE event = 'once'") == [(1,)]
    assert_zones_equal(shop)

    for name, *_ in shop.query(shop.primary, EVENTS):
        run(shop.login(), f"DROP EVENT shop.{name}")
    until(
        lambda: not shop.query(shop.primary, event_states.DEFINITION), "the record to go with the events", 30
    )


@pytest.mark.long
def test_a_clone_a_restore_and_the_config(namespace):
    vault, config = Vault().open_in(namespace), {"default_time_zone": "Europe/Berlin"}
    shop = (
        Cluster(namespace).apply(replicas=1, config=config, binlogArchive={"store": "vault"}).wait_healthy()
    )
    run(shop.login(), RUNS, create("steady"), create("stopped"), create("off", "DISABLE"))
    assert_running(shop.change(replicas=2).wait_healthy(), "steady", "stopped")
    (clone,) = shop.replicas
    assert shop.variable(clone, "time_zone") == shop.variable(shop.primary, "time_zone") == "Europe/Berlin"
    assert "Event Scheduler" not in shop.log(clone)
    run(shop.login(), create("replicated"), create("replicated_off", "DISABLE"))
    recorded(shop, "replicated")
    vault.back_up(shop, "first")
    with processes.frozen(shop.pilot_process(shop.primary)):  # So that no record of these is replayed.
        run(shop.login(), "ALTER EVENT shop.stopped DISABLE", create("late"))
        moment = next_second()
    archived(shop.wait_healthy())

    copy = Cluster(namespace, "copy").apply(replicas=1, fromBackup=vault.source(shop, time=moment))
    assert_running(copy.wait_healthy(300), "steady", "replicated", "late")
    crash_primary(copy)
    assert_running(copy.wait_healthy(), "steady", "replicated", "late")
    assert_zones_equal(copy)
    copy.change(config={"event_scheduler": "OFF"}).wait_healthy()
    crash_primary(copy)
    run(copy.wait_healthy().login(), create("idle"))
    recorded(copy, "idle")
    assert copy.variable(copy.primary, "event_scheduler") == "OFF"


@pytest.mark.long
def test_a_follower_has_zones_and_takes_over_the_events_of_a_plain_source(namespace):
    address = plain_mysqld(namespace)
    owner = Plain(host=address, port=3306, username="owner", password="owner")
    run(owner, RUNS, create("cloned"), create("cloned_off", "DISABLE"))
    backups.apply(namespace, "Secret", "mover", stringData={"username": "mover", "password": PASSWORD})
    shop = Cluster(namespace).apply(
        replicas=2, replicaOf={"host": address, "credentialsSecret": "mover", "verify": "None"}
    )
    until(lambda: shop.condition("Healthy").get("status") == "True", lambda: shop.condition("Healthy"), 300)
    assert_zones_equal(shop)
    run(owner, create("replicated"), create("replicated_off", "DISABLE"))
    for name in shop.pods():
        notes = shop.volume(name) / "events.json"
        until(lambda notes=notes: notes.exists() and b"replicated_off" in notes.read_bytes(), "notes", 60)
        shop.query(name, "FLUSH LOCAL BINARY LOGS")
    for name in shop.pods():
        shop.query(name, "PURGE BINARY LOGS TO %s", shop.query(name, "SHOW BINARY LOGS")[-1][0])
        assert shop.variable(name, "event_scheduler") == "OFF"
        sources = {uuid for uuid, _ in heartbeat.without_heartbeats(shop.executed(name)).parts}
        assert shop.variable(name, "server_uuid") not in sources
    run(owner, create("late"), "SET GLOBAL event_scheduler=OFF", "SET GLOBAL super_read_only=ON")
    shop.pilotage("promote", "shop")
    assert_running(shop.wait_healthy(), "cloned", "replicated", "late")
    assert_zones_equal(shop)


@pytest.mark.long
def test_events_of_the_last_release_that_no_binlog_has_any_more(namespace):
    shop = Cluster(namespace)
    with upgrade.released_operator():
        shop.apply().wait_healthy()
        run(shop.login(), RUNS, create("steady"), create("off", "DISABLE"))
        for name in shop.wait_healthy().pods():
            shop.query(name, "FLUSH LOCAL BINARY LOGS")
        for name in shop.wait_healthy().pods():
            shop.query(name, "PURGE BINARY LOGS TO %s", shop.query(name, "SHOW BINARY LOGS")[-1][0])
        assert shop.query(shop.primary, BERLIN) == [(None,)]
    old, (new, other) = upgrade.wait_until_taken_over(shop).primary, shop.replicas
    upgrade.renew(shop, new)
    until(lambda: new in shop.report(old).followers, f"{new} to vote as intact")
    shop.pilotage("switchover", "shop", "--to", new)
    assert_zones_equal(shop.wait_healthy())  # On the two released members too.
    until(lambda: "shop.steady stays off" in shop.log(new), "a warning", 30)
    upgrade.renew(shop, old)  # It alone knows which was enabled.
    assert shop.primary == new
    upgrade.renew(shop, other)
    assert_running(shop, "steady")
