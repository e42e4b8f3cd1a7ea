"""For each edit of the table, the forecast is what the operator then does in the simulation."""

import pytest

from pilotage.engines.search.operator.engine import Elasticsearch
from pilotage.kube import kinds
from tests.forecast import edits
from tests.forecast.simulated import apply, forecast, rest
from tests.sim.cassandra.world import RingWorld
from tests.sim.kubernetes.world import NAME
from tests.sim.mysql.world import MySQLWorld
from tests.sim.search.world import SearchWorld

RUNS = edits.ON_SERVERS | edits.SIMULATED
SLOW = ("cassandra-datacenters", "opensearch-masters")


class ElasticWorld(SearchWorld):
    engine = Elasticsearch()


WORLDS = {
    world.engine.definition.kind.name: world for world in (MySQLWorld, SearchWorld, ElasticWorld, RingWorld)
}


def look(world):
    return edits.Seen(
        servers=world.kubelets.runs(),
        claims=world.api.all(kinds.CLAIM),
        secrets=world.api.all(kinds.SECRET),
        epoch=world.record.epoch if isinstance(world, MySQLWorld) else 0,
        status=world.resource["status"],
    )


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.long] if name in SLOW else []) for name in RUNS]
)
def test_the_operator_does_what_was_forecast(name):
    run = RUNS[name]

    async def scenario(world):
        base = f"{NAME}-{world.engine.definition.infix or world.engine.name}"
        spec = run.spec
        creation = edits.said(await forecast(world, spec), base)
        await apply(world, spec)
        assert creation == edits.Outcome(
            created={member.removeprefix(f"{base}-") for member in look(world).sizes}
        )
        if name == "cassandra-datacenters":
            world.ring.keyspaces["shop"] = {"dc1": 3}
            await rest(world)
        for edit in run.edits:
            spec = edit.applied_to(spec)
            before = look(world)
            said = edits.said(await forecast(world, spec), base)
            await apply(world, spec)
            assert said == edits.happened(before, look(world), base), edit.what
            assert said == edit.outcome, edit.what

    WORLDS[run.kind]().play(scenario)


def test_real_servers_get_twenty_edits_over_every_engine():
    assert sum(len(run.edits) for run in edits.ON_SERVERS.values()) >= 20
    assert {run.kind for run in edits.ON_SERVERS.values()} == WORLDS.keys()
