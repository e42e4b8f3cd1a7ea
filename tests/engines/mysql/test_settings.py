"""A user's `config`: what is refused, and how the rest becomes my.cnf."""

import pytest

from pilotage.engines.mysql import settings
from pilotage.engines.mysql.pilot.server import options
from tests.engines.mysql.operator.scene import cluster
from tests.pilot.pods import environment


def causes(config):
    return [problem.message for problem in settings.problems(config)]


@pytest.mark.parametrize(
    "key", ["Sync-Binlog", "loose_sync_binlog", "skip-log-bin", "loose-skip-grant-tables", "replicate_do_db"]
)
def test_an_owned_option_is_refused_by_name_in_any_spelling(key):
    (cause,) = causes({key: 0})
    assert cause.startswith(f"Pilotage owns {key}:")


def test_every_option_that_the_pilot_sets_is_owned(tmp_path):
    fixed = options.owned(environment("x-0")) | options.placed(tmp_path)
    # The scheduler is off at every start, and the user's value says whether the primary turns it on.
    assert [key for key in fixed if not causes({key: 1})] == ["event_scheduler"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"a\nsync_binlog": 0}, "not the name"),
        ({"!include": "f"}, "not the name"),
        ({"max_connections": 1, "max-connections": 2}, "same option"),
        ({"a": None}, "give a string"),
        ({"a": [[1]]}, "give a string"),
        ({"a": "\0"}, "without NUL"),
        ({f"a{n}": "x" * 100 for n in range(700)}, "at most 64 KiB"),
    ],
)
def test_bad_config(config, cause):
    (found,) = causes(config)
    assert cause in found


def test_values_of_every_type_become_options():
    config = {
        "Max-Connections": 50,
        "slow_query_log": True,
        "sql_mode": ["ANSI", "TRADITIONAL"],
        "optimizer_switch": {"mrr": False, "index_merge": "on"},
        "performance_schema_instrument": ["a=ON", "b=OFF"],
    }
    assert causes(config) == []
    assert settings.render(settings.from_config(config)).splitlines() == [
        "[mysqld]",
        'max_connections="50"',
        'optimizer_switch="index_merge=on,mrr=OFF"',
        'performance_schema_instrument="a=ON"',
        'performance_schema_instrument="b=OFF"',
        'slow_query_log="ON"',
        'sql_mode="ANSI,TRADITIONAL"',
    ]


def test_a_value_cannot_end_its_quotes_or_its_line():
    text = settings.render(settings.from_config({"a": 'x"\r\nsync_binlog=0 #\\'}))
    assert text == '[mysqld]\na="x\\"\\r\\nsync_binlog=0 #\\\\"\n'


@pytest.mark.parametrize(
    "config",
    [
        {"binlog_format": "ROW", "Sync-Binlog": 1, "gtid_mode": True, "default_storage_engine": "innodb"},
        {"log_slave_updates": 1, "loose_mysqlx": 0, "log-bin": "binlog", "skip_name_resolve": "true"},
        {"port": 3306, "require_secure_transport": True},
    ],
)
def test_a_value_that_is_enforced_anyway_is_accepted_and_never_reaches_mysqld(config):
    assert settings.chosen(cluster(config=config | {"max_connections": 9}).spec) == {"max_connections": 9}


@pytest.mark.parametrize(
    "config",
    [
        {"binlog_format": "MIXED"},
        {"skip_log_bin": True},
        {"sync_binlog": None},
        {"port": 1},
        {"read_only": 1},
    ],
)
def test_any_other_value_is_refused(config):
    assert len(causes(settings.chosen(cluster(config=config).spec))) == 1


def test_config_can_only_agree_with_the_spec_on_tls():
    on = {"require_secure_transport": True}
    off = {"require_secure_transport": False}
    assert settings.requires_tls(cluster(config=on).spec, by_default=False)
    assert settings.chosen(cluster(config=off).spec) == off
    assert settings.chosen(cluster(config=on, tls={"required": False}).spec) == on


def test_the_pilot_sets_what_is_said_to_be_enforced():
    owned = {settings.variable(name): value for name, (value,) in options.owned(environment("x-0")).items()}
    shared = {name: owned[name] for name in owned.keys() & settings.ENFORCED.keys()}
    assert shared and settings.chosen(cluster(config=shared).spec) == {}
