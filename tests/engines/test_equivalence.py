"""Which spellings of a setting each engine takes for the same."""

import pytest

from pilotage.engines.cassandra.operator import equivalence as cassandra
from pilotage.engines.mysql import equivalence as mysql
from pilotage.engines.mysql.settings import from_config
from pilotage.engines.search import settings
from pilotage.engines.search.operator import equivalence as search
from pilotage.engines.search.orders import Setup


@pytest.mark.parametrize(
    ("name", "old", "new", "same"),
    [
        ("loose_innodb_log_buffer_size", "1g", "1024M", True),
        ("innodb_log_buffer_size", "1G", 10**9, False),
        ("innodb_use_native_aio", 0, False, True),
        ("innodb_use_native_aio", 0, "on", False),
        ("report_user", "1K", "1024", False),
        ("report_user", "on", "ON", False),
    ],
)
def test_mysql_keeps_an_equal_value_beside_a_real_change(name, old, new, same):
    given, wanted = from_config({name: old}), from_config({name: new, "back_log": 9})
    assert mysql.as_given(wanted, given) == (wanted | given if same else wanted)


@pytest.mark.parametrize(
    ("name", "old", "new", "same"),
    [
        ("indices.queries.cache.size", "1gb", "1024mb", True),
        ("indices.queries.cache.size", "1gb", "1000mb", False),
        ("transport.connect_timeout", "1m", "60s", True),
        ("thread_pool.write.size", 2, "2", True),
        ("node.attr.size", "1gb", "1024mb", False),
        ("cluster.routing.allocation.require.size", "1gb", "1024mb", False),
        (settings.AWARENESS, None, settings.DEFAULTS[settings.AWARENESS], True),
        (settings.AWARENESS, None, [], False),
    ],
)
def test_search(name, old, new, same):
    given = Setup(revision="old", settings=settings.from_config({name: old}))
    wanted = Setup(revision="new", settings=settings.from_config({name: new}))
    assert search.as_given(wanted, given) == (given if same else wanted)


@pytest.mark.parametrize(
    ("name", "old", "new", "same"),
    [
        ("concurrent_reads", 8, "8", True),
        ("concurrent_reads", 8, "010", False),
        ("auto_snapshot", True, 1, False),
        ("read_request_timeout", "5000ms", "5s", True),
        ("key_cache_size", "1GiB", "1024MiB", True),
        ("key_cache_size", "1024KiB", "1MiB", False),
        ("key_cache_save_period", "1000ms", "1s", False),
    ],
)
def test_cassandra(name, old, new, same):
    assert cassandra.same({name: new}, {name: old}) == same
