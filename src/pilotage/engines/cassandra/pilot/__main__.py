"""The command of a Cassandra pod."""

from pilotage.engines.cassandra.pilot.member import Member
from pilotage.pilot import run

run.main(Member)
