"""Reads a ring's schema through CQL for a backup, and creates it in a restore. Every write can be repeated."""

import re
from collections.abc import Collection, Iterator, Mapping

from cassandra.cluster import Session
from cassandra.encoder import cql_quote

from pilotage.engines.cassandra import cql, names
from pilotage.engines.cassandra.orders import SIMPLE
from pilotage.engines.cassandra.pilot import roles
from pilotage.engines.cassandra.pilot.description import Description, Element, Keyspace, Table
from pilotage.errors import Refusal

# The gc_grace_seconds of every table while it is loaded. SSTables arrive in no order, and a compaction that
# dropped an old tombstone would let the row in a later SSTable come back.
LOADING_GRACE = 20 * 365 * 86400
# These are made once the tables are loaded, and the server builds them from the rows.
DERIVED = ("index", "materialized_view", "trigger")
_QUOTED = r"""'[^']*'|"[^"]*\""""
_STATEMENT = re.compile(rf"""(?:{_QUOTED}|[^'";])+""")
_CREATE = re.compile(r"^CREATE (?:CUSTOM |MATERIALIZED )?[A-Z]+ ")
_ALTER = re.compile(r"^ALTER TABLE \S+ (DROP|ADD) ")


def describe(session: Session, ours: Collection[str]) -> Description:
    """Describe the ring. `ours` has the host IDs of the nodes that are in the backup."""
    nodes = {
        str(row.host_id): row.data_center
        for table in ("local", "peers_v2")
        for row in session.execute(f"SELECT host_id, data_center, tokens FROM system.{table}")
        if row.tokens
    }
    datacenters = {datacenter for host_id, datacenter in nodes.items() if host_id in ours}
    for host_id, datacenter in nodes.items():
        if datacenter in datacenters and host_id not in ours:
            raise Refusal(
                f"the node {host_id} is in {datacenter}, and is not a member of this cluster. "
                "Clusters that share a ring need datacenters of their own"
            )
    return Description(
        keyspaces=tuple(_keyspaces(session)),
        roles=roles.dump(session),
        nodes=nodes,
        datacenters=tuple(sorted(datacenters)),
    )


def _keyspaces(session: Session) -> Iterator[Keyspace]:
    for row in list(session.execute("SELECT * FROM system_schema.keyspaces")):
        if row.keyspace_name not in (*names.LOCAL_KEYSPACES, *names.SYSTEM_KEYSPACES):
            yield _keyspace(session, row.keyspace_name, row.replication, row.durable_writes)


def _keyspace(session: Session, name: str, replication: Mapping[str, str], durable_writes: bool) -> Keyspace:
    tables, indexes, views, triggers = (
        list(session.execute(f"SELECT * FROM system_schema.{table} WHERE keyspace_name = %s", (name,)))
        for table in ("tables", "indexes", "views", "triggers")
    )
    elements = [
        Element(kind=row.type, cql=row.create_statement)
        for row in session.execute(f"DESCRIBE KEYSPACE {cql.identifier(name)} WITH INTERNALS")
        if row.type not in ("keyspace", "trigger")
    ]
    for row in triggers:  # DESCRIBE leaves them out.
        target = f"{cql.identifier(row.trigger_name)} ON {_table(name, row.table_name)}"
        text = f"CREATE TRIGGER {target} USING {cql_quote(row.options['class'])}"
        elements.append(Element(kind="trigger", cql=text))
    return Keyspace(
        name=name,
        # The part after a slash counts transient replicas.
        factors={key: int(value.partition("/")[0]) for key, value in replication.items() if key != "class"},
        durable_writes=durable_writes,
        elements=tuple(elements),
        tables=tuple(
            Table(
                name=row.table_name,
                id=row.id.hex,
                grace=row.gc_grace_seconds,
                indexes=tuple(index.index_name for index in indexes if index.table_name == row.table_name),
            )
            for row in tables
        ),
        views=tuple(row.view_name for row in views),
    )


def create_tables(session: Session, ring: Description, sizes: Mapping[str, int]) -> None:
    """Create the keyspaces and their tables, ready for loading. `sizes` has each datacenter's number of nodes."""
    for keyspace in ring.keyspaces:
        factors = ring.factors(keyspace, sizes)
        strategy = "SimpleStrategy" if SIMPLE in factors else "NetworkTopologyStrategy"
        session.execute(
            f"CREATE KEYSPACE IF NOT EXISTS {cql.identifier(keyspace.name)} "
            "WITH replication = %s AND durable_writes = %s",
            ({"class": strategy} | {name: str(n) for name, n in factors.items()}, keyspace.durable_writes),
        )
        _create(session, keyspace, derived=False)
        for table in keyspace.tables:
            _set_grace(session, keyspace, table, LOADING_GRACE)


def create_derived(session: Session, ring: Description) -> None:
    """Give the loaded tables their gc_grace_seconds back, and their indexes, views and triggers."""
    for keyspace in ring.keyspaces:
        for table in keyspace.tables:
            _set_grace(session, keyspace, table, table.grace)
        _create(session, keyspace, derived=True)


def repeatable(element: Element) -> list[str]:
    """Return an element's statements, in a form that does no harm when they are run again."""
    # Only a table has several. A function's body can hold anything.
    texts = _STATEMENT.findall(element.cql) if element.kind == "table" else [element.cql]
    conditions = {"DROP": "IF EXISTS ", "ADD": "IF NOT EXISTS "}
    return [
        _ALTER.sub(lambda found: found[0] + conditions[found[1]], _CREATE.sub(r"\g<0>IF NOT EXISTS ", text))
        for text in filter(None, map(str.strip, texts))
    ]


def _create(session: Session, keyspace: Keyspace, derived: bool) -> None:
    for element in keyspace.elements:
        if (element.kind in DERIVED) == derived:
            for statement in repeatable(element):
                session.execute(statement)


def _set_grace(session: Session, keyspace: Keyspace, table: Table, seconds: int) -> None:
    session.execute(f"ALTER TABLE {_table(keyspace.name, table.name)} WITH gc_grace_seconds = {seconds}")


def _table(keyspace: str, name: str) -> str:
    return f"{cql.identifier(keyspace)}.{cql.identifier(name)}"
