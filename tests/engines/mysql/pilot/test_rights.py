"""The grants that orders become, and what is taken from other accounts. The lab tests try them on a server."""

import pytest

from pilotage.engines.mysql.orders import Permit
from pilotage.engines.mysql.pilot.accounts import confinement, rights
from pilotage.engines.mysql.pilot.accounts.grant_tables import (
    GLOBAL,
    SYSTEM,
    GrantTables,
    Holder,
    Name,
    Scope,
)
from pilotage.engines.mysql.privileges import SAFE, WRITES

APP = Name("app")


def tables(holders=None, partial_revokes=False, lower_case=False):
    unsafe = {"SUPER", "RELOAD", "SHUTDOWN", "BINLOG_ADMIN"}
    return GrantTables(holders or {}, partial_revokes, lower_case, unsafe)


def permit(database, *privileges, **more):
    return Permit(database=database, privileges=privileges, **more)


def remedies(held, name=APP, partial_revokes=False, **more):
    holder = Holder(rights={GLOBAL: set()} | held, **more)
    return list(confinement.remedies(name, tables({name: holder}, partial_revokes)))


def test_global_all_is_safe_and_writes_everywhere_but_in_mysql():
    wanted = rights.wanted(APP, [permit("*", "ALL", "GRANT OPTION")], tables())
    assert {"CREATE USER", "FLUSH_TABLES", "GRANT OPTION"} < wanted[GLOBAL] <= SAFE - WRITES
    assert wanted == {GLOBAL: wanted[GLOBAL], Scope("%"): WRITES, SYSTEM: {"SHOW VIEW"}}
    assert remedies(wanted) == []


def test_a_closer_grant_repeats_the_wider_ones():
    permits = [
        permit("*", "INSERT", "CREATE"),
        permit("test_", "DROP", prefix=True),
        permit("test_a", "ALTER", prefix=True),
        permit("test_b", "SELECT"),
        permit("performance_schema", "SELECT"),
        permit("test_b", "DELETE", table="t_1"),
    ]
    assert rights.wanted(APP, permits, tables()) == {
        Scope("%"): {"INSERT", "CREATE"},
        Scope("test\\_%"): {"INSERT", "CREATE", "DROP"},
        Scope("test\\_a%"): {"INSERT", "CREATE", "DROP", "ALTER"},
        Scope("test\\_b"): {"INSERT", "CREATE", "DROP", "SELECT"},
        Scope("performance\\_schema"): {"INSERT", "SELECT"},
        Scope("test_b", "t_1"): {"DELETE"},
        SYSTEM: {"SHOW VIEW"},
    }


def test_a_pattern_only_reads_mysql():
    assert rights.wanted(APP, [permit("my", "SELECT", "UPDATE", prefix=True)], tables())[SYSTEM] == {"SELECT"}


def test_names_follow_the_servers_settings():
    permits = [permit("Shop_1", "SELECT"), permit("*", "INSERT", "BINLOG_ADMIN")]
    wanted = rights.wanted(APP, permits, tables(partial_revokes=True, lower_case=True))
    assert wanted == {Scope("shop_1"): {"SELECT"}, GLOBAL: {"INSERT"}}


def test_a_global_write_is_replaced_before_it_is_revoked():
    assert remedies({GLOBAL: {"INSERT", "SHUTDOWN", "PROCESS"}, Scope("shop"): {"SELECT"}}) == [
        """ALTER USER IF EXISTS 'app'@'%' ATTRIBUTE '{\\"pilotage_on_mysql\\": \\"SHOW VIEW\\"}'""",
        "GRANT SHOW VIEW ON `mysql`.* TO 'app'@'%'",
        "GRANT INSERT ON `%`.* TO 'app'@'%'",
        "GRANT INSERT ON `shop`.* TO 'app'@'%'",
        "REVOKE IF EXISTS INSERT, SHUTDOWN ON *.* FROM 'app'@'%' IGNORE UNKNOWN USER",
    ]


def test_under_partial_revokes_a_global_write_is_revoked_on_mysql():
    held = {GLOBAL: {"INSERT", "DROP"}}
    assert remedies(held, partial_revokes=True, restricted={"DROP"}) == [
        "REVOKE IF EXISTS INSERT ON `mysql`.* FROM 'app'@'%' IGNORE UNKNOWN USER"
    ]


@pytest.mark.parametrize(
    ("pattern", "covers"),
    [("%", True), ("m_sq%", True), ("mysql\\_%", False), ("m.sql", False), ("\\%", False)],
)
def test_only_a_pattern_that_covers_mysql_is_hidden_there(pattern, covers):
    found = remedies({Scope(pattern): {"SELECT", "UPDATE"}})
    assert found[1:] == (["GRANT SELECT ON `mysql`.* TO 'app'@'%'"] if covers else [])


def test_only_the_added_grant_on_mysql_goes_with_its_pattern():
    held = {SYSTEM: {"SELECT", "EXECUTE"}}
    assert remedies(held) == []
    first, _ = remedies(held, attributes={"pilotage_on_mysql": "SELECT,x; DROP USER admin"})
    assert first == "REVOKE IF EXISTS SELECT ON `mysql`.* FROM 'app'@'%' IGNORE UNKNOWN USER"


@pytest.mark.parametrize(
    ("name", "dropped"),
    [
        (Name("pilotage_pilot", "10.%"), True),
        (Name("pilotage_superuser", "%"), True),
        (Name("", "10.%"), True),
        (Name("", "localhost"), False),
        (Name("pilotage_pilots"), False),
    ],
)
def test_an_account_that_would_take_a_pilots_login_is_dropped(name, dropped):
    assert remedies({}, name) == ([f"DROP USER IF EXISTS {name}"] if dropped else [])
