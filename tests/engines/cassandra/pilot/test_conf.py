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
    assert conf.variables(mebibytes * 2**20, Orders(), LAUNCH, "")["MAX_HEAP_SIZE"] == heap
