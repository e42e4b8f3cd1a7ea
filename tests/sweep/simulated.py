"""A resource in the simulated Kubernetes, as a subject of the sweep."""

from pilotage.kube import kinds, secrets
from tests.kube.store import plain, withdrawing
from tests.sim.kubernetes.world import NAME
from tests.sweep import fields
from tests.sweep.case import CONVERGED, sweep
from tests.sweep.tables.clusters import belongings

QUIET = 3.0


class Simulated:
    """A subject of the sweep. Subclasses add `look`."""

    name = NAME

    def __init__(self, world, kind, spec):
        self.world, self.kind, self.spec = world, kind, spec

    @classmethod
    def play(cls, world, table, cases):
        async def scenario(_):
            for name, values in belongings("db").items():
                world.put(kinds.SECRET, name, data=secrets.data(values))
            subject = cls(world, table.definition.kind, fields.changed(table.base, cases[0][1].given))
            await subject.create()
            for path, case in cases:
                world.tell(f"the case of {path}: {case}")
                await sweep(subject, {path: case})

        world.patience = 200
        world.play(scenario)

    @property
    def body(self):
        return self.world.api.get(self.kind, self.name)

    async def create(self):
        self.world.put(self.kind, self.name, spec=self.spec)
        await self.rest(CONVERGED)

    async def become(self, spec, reason):
        self.world.tell(f"the {self.kind.name} becomes {spec}")
        self.world.api.patch(self.kind, self.name, {"spec": withdrawing(self.body["spec"], plain(spec))})
        await self.rest(reason)

    async def rest(self, reason):
        world, begun = self.world, self.world.now
        await world.until(lambda: world.now > max(begun, world.last_write) + QUIET and self.has(reason))

    def has(self, reason):
        return self.world.why["reason"] == reason and not (reason == CONVERGED and self.world.unsettled())
