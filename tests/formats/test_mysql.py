"""Today's code reads all that a release wrote for MySQL, and the last release reads what today's code sends."""

import json
from pathlib import Path

import msgspec
import pytest
from msgspec import inspect
from msgspec.structs import replace

from pilotage.api.mysql import MySQLCluster, MySQLSpec
from pilotage.api.pilot import Pilot
from pilotage.api.restore import Manifest, RepositoryPath
from pilotage.backup.repository.encryption import Keys
from pilotage.backup.repository.repository import Repository
from pilotage.engines.mysql import record
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.operator import resources, upstream, validation
from pilotage.engines.mysql.orders import Orders, Report
from pilotage.engines.mysql.pilot import peer_message
from pilotage.engines.mysql.pilot.accounts.users import Given
from pilotage.engines.mysql.pilot.backup import archive
from pilotage.engines.mysql.protocol.facts import Notes
from pilotage.install import host
from pilotage.kube import kinds
from tests import release
from tests.engines.mysql.operator.scene import scene
from tests.monitoring.test_objects import figures  # noqa: F401 (a fixture)

FOLDERS = sorted(Path(__file__).parent.glob("*/mysql"))
MEMBERS = ("primary", "replica", "following")
UUID = "3e11fa47-71ca-11e1-9e33-c80aa9429562"


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.parent.name)
def folder(request):
    return request.param


def sample(folder, name):
    return json.loads((folder / f"{name}.json").read_bytes())


def plain(value):
    """Return a decoded value as JSON's types, with the fields that have their defaults too."""
    match value:
        case msgspec.Struct():
            fields = msgspec.structs.fields(value)
            return {field.encode_name: plain(getattr(value, field.name)) for field in fields}
        case dict():
            return {key: plain(item) for key, item in value.items()}
        case tuple() | list():
            return [plain(item) for item in value]
        case GtidSet():
            return str(value)
    return value


def differences(written, read, path=""):
    """Yield the path of each value in `written` that `read` lacks or has changed."""
    if isinstance(written, dict) and isinstance(read, dict):
        for key, value in written.items():
            yield from differences(value, read[key], f"{path}.{key}") if key in read else [f"{path}.{key}"]
    elif isinstance(written, list) and isinstance(read, list) and len(written) == len(read):
        for index, pair in enumerate(zip(written, read, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif written != read:
        yield path


def assert_whole(written, read):
    assert written
    assert list(differences(written, plain(read))) == []


def test_a_dropped_or_changed_value_is_noticed():
    written = {"a": [{"b": 1, "c": 2}], "d": [1], "e": 0}
    assert list(differences(written, {"a": [{"b": 2}], "d": [], "e": 0, "f": 1})) == [
        ".a[0].b",
        ".a[0].c",
        ".d",
    ]


def test_the_last_release_has_samples():
    assert release.RELEASE in [folder.parent.name for folder in FOLDERS]


@pytest.mark.parametrize("name", ["cluster", "cluster-following"])
def test_a_cluster_is_read_whole_and_is_still_valid(folder, name):
    body = sample(folder, name)
    cluster = msgspec.convert(body, MySQLCluster)
    assert_whole({"spec": body["spec"], "status": body["status"]}, cluster)
    assert list(validation.problems(cluster)) == []


def test_the_election_record_is_read_whole(folder):
    lease = sample(folder, "lease")
    assert_whole(json.loads(lease["metadata"]["annotations"][record.ANNOTATION]), record.read(lease))


@pytest.mark.parametrize("member", MEMBERS)
def test_orders_and_reports_are_read_whole(folder, member):
    body = sample(folder, f"pilot-{member}")
    pilot = msgspec.convert(body, Pilot)
    assert_whole({"spec": body["spec"], "status": body["status"]}, pilot)
    assert_whole(body["spec"]["orders"], msgspec.convert(pilot.spec.orders, Orders))
    assert_whole(body["status"]["report"], msgspec.convert(pilot.status.report, Report))


@pytest.mark.parametrize("member", MEMBERS)
def test_the_notes_on_a_volume_are_read_whole(folder, member):
    written = sample(folder, f"notes-{member}")
    assert_whole(written, msgspec.convert(written, Notes))


@pytest.mark.parametrize("member", MEMBERS)
def test_a_message_from_a_peer_is_read_whole(folder, member):
    assert_whole(
        sample(folder, f"hail-{member}"), peer_message.decode((folder / f"hail-{member}.json").read_bytes())
    )


def test_account_attributes_are_read_whole(folder):
    accounts = sample(folder, "account-attributes")
    assert {"admin", "app"} <= accounts.keys()
    for attributes in accounts.values():
        written = attributes["metadata"]["pilotage"]
        assert_whole(written, msgspec.convert(written, Given))


@pytest.mark.parametrize("name", ["record-following", "record-promoted"])
def test_the_operators_record_is_read_whole(folder, name):
    body = sample(folder, name)
    view = replace(scene(), objects={(kinds.CONFIG_MAP, "x-mysql-record"): body})
    assert_whole(json.loads(body["data"]["record.json"]), upstream.read_record(view))


@pytest.mark.parametrize(
    ("name", "model"),
    [("archive-head", archive.Head), ("archive-segment", archive.Segment), ("backup-manifest", Manifest)],
)
async def test_a_document_in_a_store_is_read_whole(folder, name, model):
    class Files:
        keys = Keys("", {})

        async def get(self, key):
            return (folder / key).read_bytes()

    repository = Repository(Files(), RepositoryPath("ns", "MySQLCluster", "x"))
    assert_whole(sample(folder, name)["content"], await repository.read(f"{name}.json", model))


def test_every_metric_keeps_its_name_type_and_labels(folder, figures):  # noqa: F811
    today = {figure.name: (figure.type, sorted(figure.labels)) for figure in figures}
    for name, metric in sample(folder, "metrics").items():
        family = name.rpartition("_")[0] if metric["type"] in ("summary", "histogram") else name
        labels = [label for label in metric["labels"] if label != "le"]
        assert today.get(family) == (metric["type"], labels), name


def filled(kind):
    """Return a value of that type with no field left at its default, so that every field is written."""
    match kind:
        case inspect.Metadata():
            return filled(kind.type)
        case inspect.StructType():
            fields = [field for field in kind.fields if field.name != "format"]
            return kind.cls(**{field.name: filled(field.type) for field in fields})
        case inspect.UnionType():
            return filled(next(choice for choice in kind.types if not isinstance(choice, inspect.NoneType)))
        case inspect.VarTupleType():
            return (filled(kind.item_type),)
        case inspect.TupleType():
            return tuple(map(filled, kind.item_types))
        case inspect.DictType():
            return {"x": filled(kind.value_type)}
        case inspect.LiteralType():
            return kind.values[-1]
        case inspect.CustomType():
            return GtidSet.of(UUID, 1, 7)
    simple = {inspect.BoolType: True, inspect.IntType: 7, inspect.FloatType: 7.5, inspect.StrType: "x"}
    return simple[type(kind)]


def every_field_of(model):
    return filled(inspect.type_info(model))


READ_AS_RELEASED = """
import json, sys, msgspec
from pilotage.engines.mysql import record
from pilotage.engines.mysql.orders import Orders
from pilotage.engines.mysql.pilot import hail

text = sys.stdin.read()
readers = {
    "orders": lambda: msgspec.json.decode(text, type=Orders),
    "hail": lambda: hail.decode(text),
    "lease": lambda: record.read(json.loads(text)),
}
print(hail.encode(readers[sys.argv[1]]()).decode())
"""


def read_as_released(what, text):
    """Return what the last release's models make of it. They refuse an unknown field in some places."""
    return json.loads(host.run(*release.python("-c", READ_AS_RELEASED, what), stdin=text))


def test_released_pilots_can_read_the_orders_for_a_spec_that_uses_every_field():
    view = scene()
    types = {field.name: field.type for field in inspect.type_info(MySQLSpec).fields}
    chosen = {name: filled(types[name]) for name in ("databases", "users", "replica_of")}
    view = replace(view, cluster=replace(view.cluster, spec=replace(view.cluster.spec, **chosen)))
    sent = resources.orders(view, view.members["x-mysql-0"])
    read = read_as_released("orders", json.dumps(sent))
    assert_whole(read, sent)
    assert (read["source"]["port"], read["databases"]) == (7, ["x"])
    assert "x" in [account["name"] for account in read["accounts"]]


def test_released_pilots_can_read_a_message_with_every_field():
    message = every_field_of(peer_message.PeerMessage)
    assert_whole(read_as_released("hail", peer_message.encode(message).decode()), message)


def test_released_pilots_can_read_a_record_with_every_field():
    written = every_field_of(record.Record)
    assert_whole(read_as_released("lease", json.dumps(record.lease_patch(written))), written)
