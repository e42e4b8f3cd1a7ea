"""The command of a MySQL pod's container."""

from pilotage.engines.mysql.pilot.member import MySQLPilot
from pilotage.pilot.run import main

main(MySQLPilot)
