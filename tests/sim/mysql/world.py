"""A MySQL cluster in the simulated Kubernetes."""

from pilotage.engines.mysql import names, record
from pilotage.engines.mysql.operator.engine import MySQL
from pilotage.kube import kinds
from tests.sim.kubernetes import backup_jobs
from tests.sim.kubernetes.world import NAME, World
from tests.sim.mysql.pilot import Pilot

BASE = names.base(NAME)
SPEC = {"version": "8.4", "storage": {"size": "1Gi"}}


class MySQLWorld(World):
    """The simulated Kubernetes with the MySQL engine and stand-in pilots."""

    engine = MySQL()

    def __init__(self, seed=0):
        super().__init__(seed)
        self.pilots = {}  # Those that run, by name.
        self.source_closed = False  # The server that it follows is read-only.
        self.backup = backup_jobs.manifest(self.kind, "8.4.0")

    def backup_runner(self, context):
        return backup_jobs.BackupRunner(context, BASE)

    async def pilot(self, context):
        beside = self.spawn(self.backup_runner(context).run())
        try:
            await Pilot(context).run()
        finally:
            beside.cancel()

    @property
    def record(self):
        return record.read(self.api.get(kinds.LEASE, BASE))

    @record.setter
    def record(self, new):
        if new != self.record:
            self.tell(f"  {new.summary}")
            self.api.patch(kinds.LEASE, BASE, record.lease_patch(new))
