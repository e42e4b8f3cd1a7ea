"""The sweep of Site and FederatedResource: the real hub, over simulated sites."""

from pilotage.api import federation, mysql
from pilotage.kube import kinds
from tests.sim.federation.world import LABELS, HubWorld
from tests.sweep import facts
from tests.sweep.case import Sight
from tests.sweep.simulated import Simulated
from tests.sweep.tables import others, parametrize_runs


class Federated(Simulated):
    async def create(self):
        for name in LABELS:
            self.world.join(name)
        self.world.start_hub()
        await super().create()

    async def look(self):
        found = set()
        for name, api in self.reached().items():
            for kind in (kinds.DEPLOYMENT, mysql.KIND):
                for body in api.all(kind):
                    found |= facts.lines(f"{name}/{kind.name}.spec", body["spec"])
        # An epoch counts the moves, so it never goes back.
        return Sight(self.world.why["message"], frozenset(fact for fact in found if ".epoch=" not in fact))

    def reached(self):
        """Return the API of each site that a Site still leads to. The hub cannot delete its copy from any other."""
        named = (site["spec"]["kubeconfigSecret"] for site in self.world.api.all(federation.SITE))
        return {name: self.world.apis[name] for name in named if name in self.world.apis}


class Site(Federated):
    name = "b"

    async def create(self):
        await Federated(self.world, federation.RESOURCE, others.FEDERATED_BASE).create()
        assert self.body["spec"] == self.spec

    def has(self, reason):
        [ready] = self.body["status"]["conditions"]
        told = (self.body["metadata"]["generation"], reason if reason == "SiteRefused" else "Reached")
        return super().has(reason) and (ready["observedGeneration"], ready["reason"]) == told


SUBJECTS = {"Site": Site, "FederatedResource": Federated}


@parametrize_runs(SUBJECTS)
def test_each_change_and_its_reversal(table, cases):
    SUBJECTS[table.definition.kind.name].play(HubWorld(), table, cases)
