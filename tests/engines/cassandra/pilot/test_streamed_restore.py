"""The decisions of a restore that streams its rows: replication, statements, roles, batches and other sites."""

from types import SimpleNamespace

import pytest

from pilotage.api.restore import BackupPart, Manifest, RepositoryPath
from pilotage.api.schema import as_json
from pilotage.backup.repository.pieces import File, Progress
from pilotage.backup.repository.repository import Part
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import SIMPLE, Summary
from pilotage.engines.cassandra.pilot import catalog, loading, roles, sites
from pilotage.engines.cassandra.pilot.description import Description, Details, Element, Keyspace, Table
from pilotage.engines.cassandra.pilot.jolokia import JmxError
from pilotage.engines.cassandra.pilot.volume import Disk
from pilotage.errors import Refusal

NODES = {"h1": "dc1", "h2": "dc2"}


def keyspace(name, factors, tables=("1",)):
    return Keyspace(
        name=name, factors=factors, tables=tuple(Table(name="t", id=id, grace=0) for id in tables)
    )


@pytest.mark.parametrize(
    ("old", "sizes", "new"),
    [
        ({"dc1": 3, "dc2": 2}, {"dc1": 2, "dc2": 5, "east": 4}, {"dc1": 2, "dc2": 2, "east": 3}),
        ({"dc1": 3}, {"dc1": 3, "dc2": 3}, {"dc1": 3}),
        ({"dc2": 2}, {"dc1": 3}, {"dc1": 2}),
        ({"dc1": 0}, {"dc1": 3}, {"dc1": 1}),
        ({SIMPLE: 3}, {"east": 1, "west": 1}, {SIMPLE: 2}),
    ],
)
def test_replication_follows_the_new_datacenters(old, sizes, new):
    assert Description(nodes=NODES).factors(keyspace("k", old), sizes) == new


def test_statements_can_be_repeated_and_are_cut_only_outside_quotes():
    table = """CREATE TABLE k."T" ("a;""b" int) WITH comment = 'x'';\nALTER TABLE k.t DROP c';
ALTER TABLE k."T" DROP old USING TIMESTAMP 7;
ALTER TABLE k."T" ADD old int;"""
    assert catalog.repeatable(Element(kind="table", cql=table)) == [
        """CREATE TABLE IF NOT EXISTS k."T" ("a;""b" int) WITH comment = 'x'';\nALTER TABLE k.t DROP c'""",
        'ALTER TABLE k."T" DROP IF EXISTS old USING TIMESTAMP 7',
        'ALTER TABLE k."T" ADD IF NOT EXISTS old int',
    ]
    for kind in ("FUNCTION", "CUSTOM INDEX", "MATERIALIZED VIEW"):
        element = Element(kind="other", cql=f"CREATE {kind} f AS $$a; b$$;")
        assert catalog.repeatable(element) == [f"CREATE {kind} IF NOT EXISTS f AS $$a; b$$;"]


def test_tables_keep_their_tombstones_until_they_are_loaded_and_get_their_indexes_afterwards():
    elements = (Element(kind="table", cql="CREATE TABLE k.t;"), Element(kind="index", cql="CREATE INDEX i;"))
    tables = (Table(name="t", id="1", grace=60),)
    ring = Description(keyspaces=(Keyspace(name="k", factors={"dc1": 1}, elements=elements, tables=tables),))
    sent = []
    session = SimpleNamespace(execute=lambda text, *_: sent.append(text))
    catalog.create_tables(session, ring, {"dc1": 1})
    catalog.create_derived(session, ring)
    assert sent[1:] == [
        "CREATE TABLE IF NOT EXISTS k.t",
        f'ALTER TABLE "k"."t" WITH gc_grace_seconds = {catalog.LOADING_GRACE}',
        'ALTER TABLE "k"."t" WITH gc_grace_seconds = 60',
        "CREATE INDEX IF NOT EXISTS i;",
    ]


def test_roles_made_by_hand_come_back_and_no_password_of_an_account_does():
    def role(name, *member_of):
        return {"role": name, "salted_hash": "old", "member_of": list(member_of) or None}

    rows = {
        "roles": [
            *map(role, (names.PILOT, names.ADMIN, names.DEFAULT_LOGIN, names.MANAGED, "readers")),
            role("app", names.MANAGED, "readers"),
            role("retired", names.MANAGED, "readers"),
            role("clerk", "retired", "readers"),
        ],
        "role_members": [
            *({"role": names.MANAGED, "member": name} for name in ("app", "retired")),
            *({"role": "readers", "member": name} for name in ("app", "retired")),
            {"role": "retired", "member": "clerk"},
        ],
        "role_permissions": [
            {"role": "app", "resource": "data/k/t"},
            {"role": "retired", "resource": "data/k"},
            {"role": "clerk", "resource": "roles/retired"},
        ],
        "cidr_groups": [{"cidr_group": "office"}],
    }
    assert list(roles.restorable(rows, {names.PILOT, names.ADMIN, "app"})) == [
        ("roles", role("readers") | {"member_of": []}),
        ("roles", {"role": "app", "member_of": [names.MANAGED, "readers"]}),
        ("roles", role("clerk", "readers")),
        ("role_members", {"role": "readers", "member": "app"}),
        ("role_permissions", {"role": "app", "resource": "data/k/t"}),
        ("cidr_groups", {"cidr_group": "office"}),
    ]


class Source:
    """A backup of one datacenter's only node, in a store that has the `others`."""

    def __init__(self, datacenter, keyspaces, hour=12, nodes=NODES, version="5.0.8", files=(), others=()):
        self.ring = Description(keyspaces=keyspaces, nodes=nodes, datacenters=(datacenter,))
        summary = Summary(cluster="x", datacenter=datacenter, rack="a", tokens=1, described=True, shared=True)
        self.manifest = Manifest(
            id=f"{datacenter}-{hour}",
            name="",
            lineage=RepositoryPath("n", "k", "x", datacenter),
            version=version,
            started=f"2030-01-01T{hour}:00:00Z",
            finished="",
            shares=(BackupPart(member="a", sha256=datacenter, details=as_json(summary)),),
        )
        self._files = tuple(File(path=path, size=1) for path in files)
        self._others = others
        self.progress = Progress()

    async def part(self, share):
        details = Details(host_id="h", tokens=("1",), ring=self.ring)
        return Part(version="", files=self._files, details=as_json(details))

    async def others(self):
        for other in self._others:
            yield other

    async def fetch(self, part, root):
        for file in part.files:
            (root / file.path).parent.mkdir(parents=True, exist_ok=True)
            (root / file.path).touch(exist_ok=False)


SHARED = (
    keyspace("both", {"dc1": 1, "dc2": 1}),
    keyspace("there", {"dc2": 1}),
    keyspace("spread", {SIMPLE: 1}),
)


async def supplied(others, only=None):
    source = Source("dc1", SHARED, others=others)
    found = await sites.supplies(source, source.ring, "5.0.8", only)
    return {supply.source.manifest.id: [one.name for one in supply.keyspaces] for supply in found}


async def test_only_what_a_site_lacks_comes_from_the_nearest_backup_of_another():
    others = [Source("dc2", SHARED, hour) for hour in (15, 11, 10)]
    assert await supplied(others) == {"dc1-12": ["both", "there", "spread"], "dc2-11": ["there", "spread"]}
    assert [*await supplied(others, [sites.address(others[0])])] == ["dc1-12", "dc2-15"]


@pytest.mark.parametrize(
    "other",
    [
        Source("dc2", SHARED, nodes={"x1": "dc1", "x2": "dc2"}),
        Source("dc2", (keyspace("there", {"dc2": 1}, tables=("2",)),)),
        Source("dc2", (keyspace("there", {"dc1": 1}),)),
        Source("dc2", SHARED, version="6.0.0"),
        Source("dc1", SHARED),
    ],
    ids=["another ring", "without the table", "without replicas", "a newer series", "the same site"],
)
async def test_a_keyspace_that_no_backup_holds_fails_the_restore(other):
    with pytest.raises(Refusal, match="The keyspace there has its rows in dc2"):
        await supplied([other])


def test_a_batch_is_of_one_table_and_bounded():
    sizes = {"k/a-1/1": 4, "k/a-1/2": 4, "k/a-1/3": 20, "k/a-1/4": 1, "k/b-2/1": 1}
    found = {name: [File(path=name, size=size)] for name, size in sizes.items()}
    assert list(loading.batches(found, 10)) == [["k/a-1/1", "k/a-1/2"], ["k/a-1/3"], ["k/a-1/4"], ["k/b-2/1"]]


async def test_a_load_goes_on_where_it_stopped_and_refuses_a_table_that_the_server_lacks(tmp_path):
    disk = Disk(tmp_path, "ours")
    wanted = ["k/a-1/oa-1-big-Data.db", "k/a-1/oa-1-big-Index.db", "k/b-2/oa-1-big-Data.db"]
    unwanted = [
        "k/a-1/oa-1-big-SAI+aa+i+Meta.db",
        "k/view-3/oa-1-big-Data.db",
        "elsewhere/stale-5/oa-1-big-Data.db",
        "system_schema/t-4/oa-1-big-Data.db",
    ]
    keyspaces = keyspace("k", {"dc1": 1}, tables=("1", "2")), keyspace("elsewhere", {"dc2": 1}, tables=("5",))
    source = Source("dc1", keyspaces, files=[*wanted, *unwanted])
    loaded, failures = [], [JmxError("Stream failed")]

    async def execute(operation, folder, timeout):
        if folder.endswith("b-2") and failures:
            raise failures.pop()
        root = disk.staging / "files"
        loaded.extend(sorted(str(path.relative_to(root)) for path in root.glob("*/*/*")))

    async def load(index=0):
        loader = loading.Loader(SimpleNamespace(execute=execute), disk)
        await loader.load([sites.Supply(source, source.ring.keyspaces)], index, 2)

    await load(index=1)
    (disk.data / "k/a-1").mkdir(parents=True)
    with pytest.raises(Refusal, match="does not have the table k/b-2"):
        await load()
    (disk.data / "k/b-2").mkdir()
    with pytest.raises(JmxError):
        await load()
    await load()
    assert (loaded, (disk.staging / "files").exists()) == (wanted, False)
