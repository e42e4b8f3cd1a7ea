"""Databases and users: what is refused, and the orders that pilots of the last release must survive."""

import pytest

from pilotage.api.schema import as_json
from pilotage.engines.mysql.operator import accounts
from pilotage.engines.mysql.orders import Orders
from tests.engines.mysql.operator.scene import cluster, scene

GRANT = "spec.users[0].grants[0]"


def granting(privilege="SELECT", **scope):
    return {"users": [{"name": "app", "grants": [scope | {"privileges": [privilege]}]}]}


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        (granting(), GRANT),
        (granting(database="a", databasePattern="a*"), GRANT),
        (granting(databasePattern="test_%"), f"{GRANT}.databasePattern"),
        (granting(databasePattern="*_test*"), f"{GRANT}.databasePattern"),
        (granting(databasePattern="a*") | {"config": {"partial-revokes": True}}, f"{GRANT}.databasePattern"),
        (granting(databasePattern="a*", table="t"), f"{GRANT}.table"),
        (granting(database="*", table="t"), f"{GRANT}.table"),
        (granting(database="a", table="*"), f"{GRANT}.table"),
        (granting(database="a", table="t\n"), f"{GRANT}.table"),
        (granting("EXECUTE", database="a", table="t"), f"{GRANT}.privileges[0]"),
        (granting("UPDATE", database="mysql", table="user"), f"{GRANT}.privileges[0]"),
        (granting("PROCESS", databasePattern="a*"), f"{GRANT}.privileges[0]"),
        (
            {"databases": [{"name": "a", "characterSet": "latin1", "collation": "utf8mb4_bin"}]},
            "spec.databases[0].collation",
        ),
    ],
)
def test_refused_by_field(spec, field):
    assert [problem.field for problem in accounts.problems(cluster(**spec))] == [field]


@pytest.mark.parametrize(
    "spec",
    [
        granting("RELOAD", database="*"),
        granting("BINLOG_ADMIN", database="*"),
        granting("ALL", databasePattern="test_*"),
        granting("ALL", database="a", table="o'`%"),
        {"databases": [{"name": "a", "characterSet": "UTF8", "collation": "utf8mb3_bin"}]},
        {"databases": [{"name": "a", "characterSet": "binary", "collation": "binary"}]},
    ],
)
def test_accepted(spec):
    assert list(accounts.problems(cluster(**spec))) == []


def test_released_pilots_see_only_the_grants_on_whole_databases():
    grants = [
        {"database": "a", "privileges": ["select"]},
        {"database": "b", "table": "t", "privileges": ["ALL"]},
        {"databasePattern": "c*", "privileges": ["ALL"]},
    ]
    view = scene(
        spec={
            "databases": [{"name": "a", "collation": "UTF8_bin"}],
            "users": [{"name": "u", "grants": grants}],
        }
    )
    orders = as_json(accounts.added_to(Orders(), view))
    admin, user = orders["accounts"]
    assert admin["grants"] == [{"database": "*", "privileges": ["ALL", "GRANT OPTION"]}]
    assert user["grants"] == [{"database": "a", "privileges": ["SELECT"]}]
    assert user["permits"] == [
        {"database": "b", "table": "t", "privileges": ["ALL"]},
        {"database": "c", "prefix": True, "privileges": ["ALL"]},
    ]
    assert (orders["databases"], orders["encodings"]) == (["a"], {"a": {"collation": "utf8mb3_bin"}})
