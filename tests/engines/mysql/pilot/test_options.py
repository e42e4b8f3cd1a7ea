"""mysqld's default options, as they follow the pod's memory and the user's config."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from pilotage.engines.mysql import settings
from pilotage.engines.mysql.pilot.server import options
from tests.pilot.pods import environment

MIB, GIB = 2**20, 2**30


def tunable(memory, **config):
    found = options.tunable(replace(environment("x-0"), memory=memory), settings.from_config(config))
    return {name: value for name, (value,) in found.items()}


def pool(found):
    return [
        settings.number(found[f"innodb_buffer_pool_{name}"]) for name in ("size", "chunk_size", "instances")
    ]


@pytest.mark.parametrize(
    "config", [{}, {"innodb_buffer_pool_instances": 3}, {"innodb_buffer_pool_chunk_size": "256M"}]
)
@pytest.mark.parametrize("gibibytes", [2, 3, 5, 8, 13, 24, 64, 100, 512])
def test_innodb_has_nothing_to_round_up(gibibytes, config):
    size, chunk, instances = pool(tunable(gibibytes * GIB, **config))
    room = gibibytes * GIB * 3 // 4 - 512 * MIB
    assert size % (chunk * instances) == 0 and room - chunk * instances < size <= room
    assert config or (size // chunk <= 1000 and size > 0.97 * room)


def test_the_pools_of_common_pods():
    assert [pool(tunable(memory))[0] // MIB for memory in (0, 512 * MIB, GIB, 8 * GIB)] == [
        128,
        128,
        256,
        5632,
    ]


def test_a_users_pool_size_changes_nothing_that_needs_a_restart():
    assert tunable(8 * GIB, innodb_buffer_pool_size="1G") == tunable(8 * GIB) | {
        "innodb_buffer_pool_size": "1G"
    }


def test_temporary_tables_appliers_and_the_redo_log_follow_the_pod():
    assert tunable(GIB)["temptable_max_ram"] == str(64 * MIB)
    assert [tunable(memory)["replica_parallel_workers"] for memory in (512 * MIB, GIB, 0)] == [
        "8",
        "16",
        "16",
    ]
    assert "replica_parallel_workers" not in tunable(GIB, slave_parallel_workers=2)
    assert tunable(8 * GIB, innodb_dedicated_server=True)["innodb_redo_log_capacity"] == str(GIB)


def test_a_threshold_turns_the_slow_log_on():
    assert "slow_query_log" not in tunable(0)
    assert tunable(0, long_query_time=1)["slow_query_log"] == "ON"
    assert tunable(0, long_query_time=1, slow_query_log=False)["slow_query_log"] == "OFF"


def test_temporary_files_go_on_the_volume_unless_there_is_a_reason_against(tmp_path, monkeypatch):
    monkeypatch.setattr(options, "RUNTIME", "/tmp")
    assert options.temporary_folder(tmp_path, tmp_path / "data") == tmp_path / "tmp"
    assert (tmp_path / "tmp").is_dir()
    assert str(options.temporary_folder(tmp_path, Path("/elsewhere"))) == "/tmp"
    unwritable = tmp_path / "absent"
    assert str(options.temporary_folder(unwritable, unwritable / "data")) == "/tmp"
    monkeypatch.setattr(options, "RUNTIME", "/proc")  # So /tmp is another file system than the pod's own.
    assert str(options.temporary_folder(tmp_path, tmp_path / "data")) == "/tmp"
