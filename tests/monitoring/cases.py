"""For each alert, series that fire it and series that come near and do not.

A series has one value a minute, in promtool's notation, and a bare number lasts throughout. `{P}` stands for a
pilot's labels and `{C}` for the operator's about its cluster. Alerts are looked at when `AT` minutes have passed.
"""

AT = 240
NOW = AT * 60
DAY = 86400
CLUSTER = {"namespace": "ns", "engine": "e", "db_cluster": "db"}
POD = CLUSTER | {"job": "pilotage-pilots", "pod": "db-0"}


def last(minutes, value, before):
    """Return a series that is `before`, and then `value` for the last minutes."""
    return f"{before}+0x{AT - minutes - 1} {value}+0x{minutes}"


def steps(*minutes):
    """Return a counter that rises by one at each of these many minutes before the end."""
    return " ".join(str(sum(at >= AT - before for before in minutes)) for at in range(AT + 1))


def simple(series, bad, good, labels, **more):
    """Return the case of an alert on one series, which is quiet while that is good or has only just turned bad."""
    return {
        "labels": labels,
        "fires": [more | {series: bad}],
        "quiet": [more | {series: good}, more | {series: last(0, bad, good)}],
    }


def phase(name):
    return f'pilotage_cluster_phase{{C,phase="{name}"}}'


def ready(reason):
    return f'pilotage_cluster_condition{{C,condition="Ready",reason="{reason}"}}'


def reconciliations(failed, done):
    name = 'pilotage_operator_pass_duration_seconds_count{loop="clusters",result="%s"}'
    return {name % "failed": f"0+{failed}x{AT}", name % "done": f"0+{done}x{AT}"}


def volume(free, inodes=100):
    whole = {"pilotage_volume_size_bytes{P}": 10000, "pilotage_volume_inodes{P}": 100}
    return whole | {"pilotage_volume_available_bytes{P}": free, "pilotage_volume_available_inodes{P}": inodes}


def certificate(life, left):
    name = "pilotage_server_certificate_%s_timestamp_seconds{P}"
    return {name % "expiry": NOW + left, name % "start": NOW + left - life - 3600}


def requests(kind, rate):
    rates = {"": 1000, "timed_out_": 0, "failed_": 0, "unavailable_": 0} | {kind: rate}
    return {f"pilotage_cassandra_{prefix}requests_total{{P}}": f"0+{rates[prefix]}x{AT}" for prefix in rates}


EPOCH = {"pilotage_mysql_epoch{P}": 3}
PRIMARY = EPOCH | {'pilotage_member_role{P,role="primary"}': 1}
ELECTIONS = 'pilotage_mysql_election_duration_seconds_count{P,kind="%s"}'
ISSUED = "pilotage_cluster_certificate_expiry_timestamp_seconds{C}"
BACKED_UP = "pilotage_cluster_last_backup_timestamp_seconds{C}"
SCHEDULE = 'pilotage_backup_schedule_valid{C,schedule="nightly"}'
PROVEN = "pilotage_cluster_last_proven_backup_timestamp_seconds{C}"
TESTED = 'pilotage_backup_schedule_restore_test_failed{C,schedule="nightly"}'
ARCHIVED = "pilotage_mysql_archive_timestamp_seconds{P}"
ARCHIVING = 'pilotage_cluster_condition{C,condition="Archiving",reason="%s"}'
GROWTH = 'pilotage_cluster_condition{C,condition="VolumesCanGrow",reason="%s"}'
STARTS, STARTED = "pilotage_server_starts_total{P}", "process_start_time_seconds{P}"
REJECTED = 'pilotage_search_rejected_tasks_total{P,thread_pool="write"}'
WEEK = 7 * 24 * 60

CASES = {
    "PilotageOperatorNotLeading": {
        "labels": {},
        "fires": [{}, {"pilotage_operator_leader": 0}],
        "quiet": [
            {'pilotage_operator_leader{pod="a"}': 0, 'pilotage_operator_leader{pod="b"}': 1},
            {"pilotage_operator_leader": last(2, 0, 1)},
        ],
    },
    "PilotageOperatorPassesFailing": {
        "labels": {"loop": "clusters"},
        "fires": [reconciliations(6, 4)],
        "quiet": [reconciliations(4, 6), reconciliations(0, 0)],
    },
    "PilotageOperatorBehind": simple('pilotage_operator_queue_depth{loop="a"}', 21, 20, {"loop": "a"}),
    "PilotageClusterUnavailable": {
        "labels": CLUSTER,
        "fires": [
            {ready("NoQuorum"): 0, phase("Unavailable"): 1},
            {ready("NoQuorum"): 0, phase("Paused"): 1},
            {ready("A"): f"0+0x{AT - 1} stale", ready("B"): f"_x{AT} 0"},  # A new reason is the same outage.
        ],
        "quiet": [
            {ready("Serving"): 1, phase("Degraded"): 1},
            *({ready("A"): 0, phase(name): 1} for name in ("Creating", "Stopped", "Deleting")),
        ],
    },
    "PilotageClusterDegraded": {
        "labels": CLUSTER,
        "fires": [{phase("Degraded"): 1}],
        "quiet": [{phase("Healthy"): 1}, {phase("Degraded"): f"_x{AT - 10} 1+0x10"}],
    },
    "PilotageClusterStuck": {
        "labels": CLUSTER,
        "fires": [{phase("Updating"): 1}, {phase("Creating"): 1}],
        "quiet": [{phase("Paused"): 1}, {phase("Updating"): f"_x{AT - 170} 1+0x170"}],
    },
    "PilotageVolumeCannotGrow": {
        "labels": CLUSTER,
        "fires": [{GROWTH % reason: 0} for reason in ("GrowthRefused", "GrowthDelayed", "VolumeNotMeasured")],
        "quiet": [
            {GROWTH % "VolumeGrowing": 1},
            {GROWTH % "MaxSizeReached": 0},
            {GROWTH % "GrowthRefused": f"_x{AT - 5} 0+0x5"},
        ],
    },
    "PilotageVolumeAtMaxSize": {
        "labels": CLUSTER,
        "fires": [{GROWTH % "MaxSizeReached": 0}],
        "quiet": [
            {GROWTH % "BelowMaxSize": 1},
            {GROWTH % "GrowthRefused": 0},
            {GROWTH % "MaxSizeReached": f"_x{AT - 2} 0+0x2"},
        ],
    },
    "PilotagePilotDown": simple("up{P}", 0, 1, POD, **{'up{job="other"}': 0}),
    "PilotageServerFailing": simple("pilotage_member_failing{P}", 1, 0, POD),
    "PilotageServerRestarting": {
        "labels": POD,
        "fires": [{STARTS: steps(20, 15, 10, 5)}, {STARTS: 1, STARTED: steps(15, 10, 5)}],
        "quiet": [{STARTS: steps(90, 80, 10, 5), STARTED: steps(10, 5)}],
    },
    "PilotageVolumeFillingUp": {
        "labels": POD,
        "fires": [volume(1400), volume(9000, inodes=14), volume(f"3900-3x{AT}")],
        "quiet": [volume(1600), volume(f"9000-10x{AT}"), volume(f"3900-1x{AT}")],
    },
    "PilotageVolumeFull": {
        "labels": POD,
        "fires": [volume(400), volume(9000, inodes=4)],
        "quiet": [volume(600, inodes=6)],
    },
    "PilotageHeapFull": simple(
        "pilotage_jvm_heap_used_bytes{P}", 91, 89, POD, **{"pilotage_jvm_heap_max_bytes{P}": 100}
    ),
    "PilotageCertificateExpiring": {
        "labels": POD,
        "fires": [certificate(365 * DAY, 13 * DAY), certificate(DAY, 3 * 3600)],
        "quiet": [certificate(365 * DAY, 15 * DAY), certificate(DAY, 8 * 3600), certificate(600, 200)],
    },
    "PilotageCertificateNotRenewed": {
        "labels": CLUSTER,
        "at": WEEK + AT,
        "fires": [{ISSUED: 9 * DAY}],
        "quiet": [{ISSUED: 11 * DAY}, {ISSUED: f"{2 * DAY}+0x{WEEK} {9 * DAY}+0x{AT}"}],
    },
    "PilotageCertificateExpired": {
        "labels": POD,
        "fires": [certificate(DAY, -120)],
        "quiet": [certificate(DAY, 60)],
    },
    "PilotageAuthorityExpiring": simple(
        "pilotage_cluster_ca_expiry_timestamp_seconds{C}", 59 * DAY, 61 * DAY, CLUSTER
    ),
    "PilotageBackupFailed": simple("pilotage_cluster_backup_failures{C}", 1, 0, CLUSTER),
    "PilotageBackupStuck": simple(
        "pilotage_cluster_unfinished_backup_timestamp_seconds{C}", NOW - 13 * 3600, NOW - 11 * 3600, CLUSTER
    ),
    "PilotageBackupTooOld": {
        "labels": CLUSTER,
        "fires": [{BACKED_UP: -9 * DAY, SCHEDULE: 1}],
        "quiet": [{BACKED_UP: -7 * DAY, SCHEDULE: 1}, {BACKED_UP: -9 * DAY}],
    },
    "PilotageRestoreTestFailed": {
        "labels": CLUSTER | {"schedule": "nightly"},
        "fires": [{TESTED: 1}],
        "quiet": [{TESTED: 0}, {TESTED: last(0, 0, 1)}],
    },
    "PilotageBackupUnproven": {
        "labels": CLUSTER,
        "fires": [{PROVEN: -36 * DAY, TESTED: 0}],
        "quiet": [{PROVEN: -34 * DAY, TESTED: 0}, {PROVEN: -36 * DAY}],
    },
    "PilotageBackupScheduleInvalid": simple(SCHEDULE, 0, 1, CLUSTER | {"schedule": "nightly"}),
    "PilotageMySQLNoPrimary": {
        "labels": CLUSTER,
        "fires": [EPOCH | {"pilotage_member_ready{P}": 1}, PRIMARY | {"pilotage_member_ready{P}": 0}],
        "quiet": [
            PRIMARY | {"pilotage_member_ready{P}": 1},
            PRIMARY | {"pilotage_member_ready{P}": last(0, 0, 1)},
            EPOCH | {"pilotage_mysql_replication_lag_seconds{P}": 0},
            EPOCH | {'pilotage_member_state{P,state="Restoring"}': 1},
        ],
    },
    "PilotageMySQLFrequentFailovers": {
        "labels": CLUSTER,
        "fires": [{ELECTIONS % "failover": steps(50, 30, 10)}],
        "quiet": [{ELECTIONS % "failover": steps(70, 30, 10), ELECTIONS % "switchover": steps(9, 8, 7)}],
    },
    "PilotageMySQLReplicaLagging": simple("pilotage_mysql_replication_lag_seconds{P}", 31, 30, POD),
    "PilotageMySQLSourceLost": {
        "labels": CLUSTER,
        "fires": [{'pilotage_mysql_source_state{P,state="SourceUnreachable"}': 1}],
        "quiet": [
            {f'pilotage_mysql_source_state{{P,state="{state}"}}': 1} for state in ("Linked", "SourceLagging")
        ],
    },
    "PilotageMySQLSourceLagging": simple("pilotage_mysql_source_lag_seconds{P}", 61, 60, CLUSTER),
    "PilotageMySQLArchiveBehind": {
        "labels": CLUSTER,
        "fires": [{ARCHIVED: NOW - 1000}, {ARCHIVED: f"0+60x{AT}", ARCHIVING % "ArchiveBroken": 0}],
        "quiet": [{ARCHIVED: f"0+60x{AT}", ARCHIVING % "Archived": 1}],
    },
    "PilotageMySQLConnectionsNearLimit": simple(
        "pilotage_mysql_connections{P}", 91, 90, POD, **{"pilotage_mysql_max_connections{P}": 100}
    ),
    "PilotageSearchRed": simple('pilotage_search_health{P,status="red"}', 1, 0, CLUSTER),
    "PilotageSearchYellow": simple('pilotage_search_health{P,status="yellow"}', 1, 0, CLUSTER),
    "PilotageSearchRejecting": {
        "labels": POD | {"thread_pool": "write"},
        "fires": [{REJECTED: f"0+1x{AT}"}],
        "quiet": [{REJECTED: 50}, {REJECTED: steps(3)}],
    },
    "PilotageCassandraNodeDown": simple(
        'pilotage_cassandra_nodes{P,state="down"}',
        1,
        0,
        CLUSTER,
        **{'pilotage_cassandra_nodes{P,state="up"}': 2},
    ),
    "PilotageCassandraRepairOverdue": simple(
        "pilotage_cassandra_last_repair_timestamp_seconds{P}",
        -9 * DAY,
        -7 * DAY,
        CLUSTER,
        **{"pilotage_cassandra_shortest_gc_grace_seconds{P}": 10 * DAY},
    ),
    "PilotageCassandraRequestsFailing": {
        "labels": CLUSTER,
        "fires": [requests(kind, 11) for kind in ("timed_out_", "failed_", "unavailable_")],
        "quiet": [requests("failed_", 9), requests("", 0)],
    },
    "PilotageCassandraCompactionsBehind": simple("pilotage_cassandra_pending_compactions{P}", 101, 100, POD),
    "PilotageSiteUnreachable": simple('pilotage_site_ready{site="west"}', 0, 1, {"site": "west"}),
    "PilotageSiteTokenNotRenewed": {
        "labels": {"site": "west"},
        "fires": [{'pilotage_site_ready{site="west",reason="TokenNotRenewed"}': 1}],
        "quiet": [{'pilotage_site_ready{site="west",reason="Reached"}': 1}],
    },
    "PilotageFederatedResourceUnhealthy": simple(
        'pilotage_federated_condition{namespace="ns",resource="r",condition="Healthy"}',
        0,
        1,
        {"namespace": "ns", "resource": "r"},
    ),
}
