"""The settings and the heap that the server is started with."""

import pytest

from pilotage.engines.cassandra import settings
from pilotage.engines.cassandra.launch import Launch
from pilotage.engines.cassandra.orders import Orders, Place
from pilotage.engines.cassandra.pilot import conf

LAUNCH = Launch(("192.0.2.2", "192.0.2.3"), Place(cluster="x", datacenter="dc1", rack="a", tokens=8))
STOCK = {
    "commitlog_sync": "periodic",
    "commitlog_sync_period": "10000ms",
    "concurrent_reads": 32,
    "num_tokens": 16,
}


def written(**orders):
    return conf.server_settings(STOCK, Orders(**orders), LAUNCH, "192.0.2.1")


def test_the_users_settings_are_over_the_images():
    found = written(settings={"concurrent_reads": 4})
    assert (found["concurrent_reads"], found["num_tokens"]) == (4, 8)
    assert found["seed_provider"][0]["parameters"] == [{"seeds": "192.0.2.2:7000,192.0.2.3:7000"}]


def test_every_setting_that_the_pilot_forces_is_refused_in_a_spec():
    everything = dict.fromkeys(written(), "mine") | {settings.CLIENT_TLS: {}}
    forced = {name for name, value in written(settings=everything).items() if value != "mine"}
    assert forced - settings.OWNED.keys() == {"num_tokens"}


def test_a_write_is_synced_before_it_is_acknowledged_unless_the_user_says_otherwise():
    assert {key: value for key, value in written().items() if "commitlog_sync" in key} == {
        "commitlog_sync": "batch"
    }
    assert written(settings={"commitlog_sync": "group"})["commitlog_sync"] == "group"


def test_plain_clients_can_be_let_in_and_plain_nodes_cannot():
    found = written(settings={settings.CLIENT_TLS: {"optional": True}})
    assert (found[settings.CLIENT_TLS]["optional"], found["server_encryption_options"]["optional"]) == (
        True,
        False,
    )


@pytest.mark.parametrize(
    ("mebibytes", "heap"), [(0, "1024M"), (1024, "320M"), (8192, "3904M"), (2**17, "31744M")]
)
def test_the_heap_follows_the_memory_limit(mebibytes, heap):
    assert conf.variables(mebibytes * 2**20, Orders(), LAUNCH, {})["MAX_HEAP_SIZE"] == heap


def test_the_users_heap_wins_and_the_other_sizes_follow_it():
    found = conf.variables(2**33, Orders(), LAUNCH, {"MAX_HEAP_SIZE": "2g"})
    assert (found["MAX_HEAP_SIZE"], found["HEAP_NEWSIZE"]) == ("2g", "512M")
    assert "-XX:MaxDirectMemorySize=1024M" in found["JVM_EXTRA_OPTS"]
    found = conf.variables(2**33, Orders(), LAUNCH, {"HEAP_NEWSIZE": "1G", "MAX_DIRECT_MEMORY_SIZE": "3G"})
    assert (found["MAX_HEAP_SIZE"], found["HEAP_NEWSIZE"]) == ("3904M", "1G")
    assert "-XX:MaxDirectMemorySize=3G" in found["JVM_EXTRA_OPTS"]


def test_periodic_sync_has_a_period_which_the_user_may_give_by_either_name():
    def periods(**given):
        found = written(settings={"commitlog_sync": "periodic"} | given)
        return {name: value for name, value in found.items() if "sync_period" in name}

    assert periods() == {"commitlog_sync_period": "10000ms"}
    assert periods(commitlog_sync_period_in_ms=50) == {"commitlog_sync_period_in_ms": 50}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("read_request_timeout_in_ms", "read_request_timeout"),
        ("compaction_throughput_mb_per_sec", "compaction_throughput"),
        ("stream_throughput_outbound_megabits_per_sec", "stream_throughput_outbound"),
        ("prepared_statements_cache_size_mb", "prepared_statements_cache_size"),
        ("index_summary_resize_interval_in_minutes", "index_summary_resize_interval"),
        ("internode_send_buff_size_in_bytes", "internode_socket_send_buffer_size"),
        ("compaction_large_partition_warning_threshold_mb", "partition_size_warn_threshold"),
        ("enable_materialized_views", "materialized_views_enabled"),
    ],
)
def test_the_users_spelling_of_a_setting_replaces_the_images(old, new):
    assert settings.over({new: 1, "other": 1}, {old: 2}) == {old: 2, "other": 1}
    assert settings.over({old: 1}, {new: 2}) == {new: 2}


def test_the_first_node_listens_on_loopback_while_the_default_login_works():
    assert (written(loopback=True)["rpc_address"], written()["rpc_address"]) == ("127.0.0.1", "0.0.0.0")
