"""An operation cannot be changed, so each of its fields is shown to matter by two runs."""

import asyncio

import pytest

from pilotage.api import operation
from pilotage.engines.search.operator.engine import OpenSearch
from tests.sim.mysql.world import SPEC, MySQLWorld
from tests.sweep import fields
from tests.sweep.case import changes
from tests.sweep.tables import TABLES
from tests.sweep.tables.clusters import FOLLOWING

TABLE = TABLES[operation.KIND.name]


class World(MySQLWorld):
    bystanders = (OpenSearch,)


def outcome(spec):
    async def scenario(world):
        await world.create(SPEC | {"users": [{"name": "app"}]} | (FOLLOWING if "promote" in spec else {}))
        if "recover" in spec:
            for name in list(world.pilots):
                world.lose_volume(name)
            await world.waits("VolumesLost")
        world.put(operation.KIND, "it", spec=spec)
        await asyncio.sleep(1)
        await world.until(lambda: world.now > world.last_write + 5)

    return "{phase}: {message}".format(**World().play(scenario).api.get(operation.KIND, "it")["status"])


@pytest.mark.parametrize(("path", "case"), TABLE.cases, ids=TABLE.by_path)
def test_a_field_changes_the_outcome(path, case):
    spec = fields.changed(TABLE.base, case.given)
    assert case.shows not in outcome(spec)
    assert case.shows in outcome(fields.changed(spec, changes({path: case})))
