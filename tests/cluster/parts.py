"""A cluster's naming, pool and writer, with no engine behind them."""

import msgspec

from pilotage.api import mysql
from pilotage.api.cluster import PodTemplate, Resources, Storage
from pilotage.cluster.engine import Blueprint, Pool, Server
from pilotage.cluster.naming import Naming
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.view import Key
from pilotage.cluster.writer import Writer
from tests.kube.fakes import FakeKube

NAMING = Naming(Key("mysql", "ns", "x"), mysql.KIND, "uid", "id")


def pool(template=None, **changes):
    base = Pool(
        name="main",
        set_name="x-mysql",
        replicas=3,
        server=Server(container="db", image="db:1", pilot="pilot", user=999, data="/data", port=3306),
        storage=Storage(size="1Gi"),
        resources=Resources(),
        template=msgspec.convert(template or {}, PodTemplate),
    )
    return msgspec.structs.replace(base, **changes)


def blueprint(*credentials):
    empty = {"endpoints": (), "files": {}, "records": (), "shared": ()}
    return Blueprint(
        pools=(pool(),), port=3306, scheme="mysql", credentials=credentials, version="1.0", **empty
    )


def writer(kube=None):
    """Return a Writer with empty caches, as an operator has when it starts."""
    kube = kube or FakeKube()
    return Writer(kube, Caches(kube, {"mysql": mysql.KIND}, (), lambda _: None), NAMING, {})
