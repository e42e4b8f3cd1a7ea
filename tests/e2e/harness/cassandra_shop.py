"""What an application makes in a ring beside its rows, and the proof that it all works after a restore."""

import dataclasses

import pytest
from cassandra import AuthenticationFailed, Unauthorized

from tests.e2e.harness.cassandra import refusal

CONFIG = {"materialized_views_enabled": True, "user_defined_functions_enabled": True}
ORDERS = 40
PASSWORD = "it's; 100%s"
ROLES = (
    "CREATE ROLE readers",
    "GRANT SELECT ON KEYSPACE shop TO readers",
    "GRANT MODIFY ON TABLE shop.items TO clerk",
    "GRANT readers TO clerk",
)
SCHEMA = (
    "CREATE TYPE shop.address (street text, zip int)",
    'CREATE TABLE shop."Orders" (id int PRIMARY KEY, "to;" frozen<address>, buyer text, note text, total int) '
    "WITH comment = 'one; it''s two' AND gc_grace_seconds = 3600",
    "CREATE CUSTOM INDEX ON shop.\"Orders\" (total) USING 'sai'",
    "CREATE TABLE shop.visits (page int PRIMARY KEY, n counter)",
    "CREATE TABLE shop.empty (k int PRIMARY KEY)",
    "CREATE FUNCTION shop.twice (n int) RETURNS NULL ON NULL INPUT RETURNS int LANGUAGE java AS 'return 2 * n;'",
)
LATER = (
    'ALTER TABLE shop."Orders" DROP note',
    'ALTER TABLE shop."Orders" ADD note text',
    'CREATE MATERIALIZED VIEW shop.by_buyer AS SELECT id, buyer FROM shop."Orders" '
    "WHERE buyer IS NOT NULL AND id IS NOT NULL PRIMARY KEY (buyer, id)",
)


def make_roles(ring):
    """Make `clerk` by hand. It reads `shop` through another role, and writes one table."""
    with ring.login().connect() as session:
        session.execute("CREATE ROLE clerk WITH LOGIN = true AND PASSWORD = %s", (PASSWORD,))
        for statement in ROLES:
            session.execute(statement)


def assert_roles(ring):
    with dataclasses.replace(ring.login(), username="clerk", password=PASSWORD).connect() as session:
        session.execute("INSERT INTO shop.items (k, tag) VALUES (-1, -1)")
        assert session.execute("SELECT tag FROM shop.items WHERE k = -1").one().tag == -1
        session.execute("DELETE FROM shop.items WHERE k = -1")
        with pytest.raises(Unauthorized):
            session.execute("CREATE TABLE shop.more (k int PRIMARY KEY)")
    assert isinstance(refusal(ring.login(), username="cassandra", password="cassandra"), AuthenticationFailed)


def make_schema(ring):
    with ring.login().connect() as session:
        for statement in SCHEMA:
            session.execute(statement)
        for n in range(ORDERS):
            session.execute(
                'INSERT INTO shop."Orders" (id, "to;", buyer, note, total) '
                "VALUES (%s, {street: 'High', zip: %s}, %s, 'dropped', %s)",
                (n, n, f"b{n % 4}", n % 10),
            )
            session.execute("UPDATE shop.visits SET n = n + 1 WHERE page = %s", (n % 4,))
        for name in ring.pods():  # So that SSTables have the column that is dropped.
            ring.nodetool(name, "flush", "shop")
        for statement in LATER:
            session.execute(statement)


def assert_schema(ring):
    with ring.login().connect() as session:

        def values(query):
            return sorted(map(tuple, session.execute(query)))

        orders = values('SELECT id, "to;".zip, note, shop.twice(id) FROM shop."Orders"')
        assert orders == [(n, n, None, 2 * n) for n in range(ORDERS)]
        assert values('SELECT id FROM shop."Orders" WHERE total = 3') == [(n,) for n in range(3, ORDERS, 10)]
        assert values("SELECT id FROM shop.by_buyer WHERE buyer = 'b1'") == [
            (n,) for n in range(1, ORDERS, 4)
        ]
        session.execute("UPDATE shop.visits SET n = n + 1 WHERE page = 0")
        assert values("SELECT page, n FROM shop.visits") == [(0, 11), (1, 10), (2, 10), (3, 10)]
        options = "SELECT comment, gc_grace_seconds FROM system_schema.tables WHERE keyspace_name = 'shop'"
        assert values(options) == [*[("", 864000)] * 3, ("one; it's two", 3600)]
