"""The command of a Cassandra pod."""

from pilotage.engines.cassandra.pilot.member import CassandraPilot
from pilotage.pilot import run

run.main(CassandraPilot)
