"""What `pilotage check` foresees of mysqld."""

import pytest
from msgspec.structs import replace

from pilotage.cli import engines
from pilotage.engines.mysql.operator import validation
from pilotage.engines.mysql.pilot.server import options
from tests.engines.mysql.operator.scene import cluster
from tests.pilot.pods import environment

WRONG = [
    ("8.4", {"max_conections": 9}, "did you mean max_connections?"),
    ("8.4", {"query_cache_size": 0}, "MySQL 8.4.13 has no option query_cache_size"),
    ("8.4.2", {"container_aware": True}, "MySQL 8.4.2 has no option"),
    ("9.6.0", {"innodb_log_file_size": "1G"}, "MySQL 9.6.0 has no option"),
    ("26.7.0", {"replica_parallel_type": "DATABASE"}, "has no option"),
    ("8.4", {"max_connections": "many"}, "not a whole number"),
    ("8.4", {"max_connections": True}, "not a whole number"),
    ("9.7", {"loose_innodb_buffer_pool_size": "1.5G"}, "not a whole number"),
    ("8.4", {"long_query_time": "1s"}, "not a number"),
    ("8.4", {"slow_query_log": "yes"}, "not true or false"),
    ("8.4", {"transaction_isolation": "READ COMMITTED"}, "did you mean READ-COMMITTED?"),
    ("8.4", {"sql_mode": ["ANSI", "NO_AUTO_CREATE_USER"]}, "'NO_AUTO_CREATE_USER' is not one of its values"),
    ("8.4", {"optimizer_switch": {"mrr": "maybe"}}, "mrr must be on, off or default"),
    ("8.4", {"optimizer_switch": {"index_marge": False}}, "did you mean index_merge?"),
    ("8.4", {"character_set_server": "utf-8"}, "is no character set"),
    ("8.4", {"collation_server": "latin1_bin"}, "no collation of utf8mb4"),
    ("8.4", {"default_tmp_storage_engine": "Memory"}, "is disabled"),
]
RIGHT = [
    ("8.4", {"Max-Connections": 9, "innodb_buffer_pool_size": "64MB", "long_query_time": 0.5}),
    ("8.4", {"innodb_log_file_size": "64M", "mysql_native_password": True, "skip_external_locking": True}),
    ("8.4", {"transaction_isolation": "read-committed", "event_scheduler": "DISABLED", "sql_mode": ""}),
    ("8.4", {"character_set_server": "utf8", "collation_server": "utf8_bin", "innodb_doublewrite": True}),
    ("8.4", {"optimizer_switch": {"mrr": False}, "log_output": ["FILE", "TABLE"], "completion_type": 1}),
    ("9.6.0", {"loose_innodb_log_file_size": "1G", "loose_validate_password.length": 9}),
    ("9.6.0", {"plugin_load_add": "ha_example.so", "example_ulong_var": 9}),
]


def found(version, config, **spec):
    return engines.ENGINES[0].problems(cluster(version=version, config=config, **spec))


@pytest.mark.parametrize(("version", "config", "cause"), WRONG)
def test_check_names_the_setting_and_the_operator_holds_nothing_for_it(version, config, cause):
    (problem,) = found(version, config)
    assert problem.path == ("spec", "config", *config) and cause in problem.message
    assert validation.problems(cluster(version=version, config=config)) == []
    assert found(version, config, image="own/mysql") == []


@pytest.mark.parametrize(("version", "config"), RIGHT)
def test_what_mysqld_takes_passes(version, config):
    assert found(version, config) == []


def test_what_the_table_cannot_know_passes():
    assert found("26.7.0", {"a_later_option": 1, "sql_mode": "A_LATER_MODE"}) == []
    assert found("9.2.0", {"innodb_log_file_size": "1G"}) == []
    assert found("8.4", {"validate_password.length": 9, "connection_control_min_connection_delay": 9}) == []


@pytest.mark.parametrize("version", ["8.4.2", "9.6.0"])
def test_the_pilots_defaults_pass(version):
    defaults = options.tunable(replace(environment("x-0"), memory=2**33), {})
    assert found(version, {name: value for name, (value,) in defaults.items()}) == []


@pytest.mark.parametrize("version", ["8.5.0", "9.8.0", "10.0.0", "26.4.0", "27.13.0"])
def test_a_version_that_mysql_never_had(version):
    (problem,) = found(version, {})
    assert f"no release {version}" in problem.message
