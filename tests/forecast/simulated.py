"""Forecasts for a cluster in the simulated Kubernetes."""

from pilotage.api.schema import as_json
from pilotage.cli.engines import ENGINES
from pilotage.cluster.resources.workload import Platform
from pilotage.forecast.predict import predict
from tests.kube.fakes import FakeKube
from tests.kube.store import NAMESPACE, plain, withdrawing
from tests.sim.kubernetes.world import NAME


async def forecast(world, spec, kube=None, more=(), **platform):
    """Return the forecast for giving the world's cluster this spec, as JSON. It must write nothing."""
    wiring = next(wiring for wiring in ENGINES if wiring.definition.kind == world.kind)
    kube = kube or FakeKube(world.api)
    live = plain(world.resource)
    edited = (live or {"metadata": {"name": NAME, "namespace": NAMESPACE}}) | {"spec": plain(spec)}
    settings = Platform("pilotage", **platform)
    found = await predict(kube, wiring.load_engine(), wiring.load_servers, settings, live, edited, more)
    assert kube.writes == []
    return as_json(found)


async def apply(world, spec):
    """Give the cluster this spec, and wait until the operator has long been idle."""
    if world.resource:
        world.edit(**withdrawing(world.resource["spec"], plain(spec)))
    else:
        world.put(world.kind, NAME, spec=spec)
    await rest(world)


async def rest(world):
    begun = world.now
    await world.until(lambda: world.now > max(begun, world.last_write) + 15 and world.why["reason"])
